import json
import os
import shlex
import sys
from itertools import pairwise

import pytest
from builders import as_text, zipf_sentences
from clusters import local_cluster

from w2vbench import Word2Vec
from w2vbench.cli.eval import main
from w2vbench.eval import Plan, read_suite, train
from w2vbench.eval.trainers import runner
from w2vbench.eval.trainers.trial import RESULT

PEER = """
import os, sys, time
log, corpus, output, window = sys.argv[1:]
start = time.monotonic()
time.sleep(1)
with open(log, "a") as file:
    print(start, time.monotonic(), os.environ.get("MALLOC_TRIM_THRESHOLD_"), file=file)
with open(output, "w") as file:
    print("1 2", open(corpus).read().split()[0] + " 1 " + window, sep="\\n", file=file)
"""
KILLS_ITS_WORKER_ONCE = """
import os, signal, sys
from psutil import Process
mark, corpus, output, test = sys.argv[1:]
if not os.path.exists(mark):
    open(mark, "w").close()
    worker = next(it for it in Process().parents() if it.ppid() == int(test))
    worker.send_signal(signal.SIGKILL)
with open(output, "w") as file:
    print("1 2", open(corpus).read().split()[0] + " 1 2", sep="\\n", file=file)
"""


@pytest.fixture
def corpus(random, write):
    return write(as_text(zipf_sentences(random, 100, words=50)))


@pytest.fixture
def scheduler():
    with local_cluster(2, threads=2) as cluster:
        yield cluster.scheduler_address


def test_runs_on_one_host_take_turns_and_are_kept(scheduler, corpus, write, tmp_path, monkeypatch):
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")  # as Dask's nanny does
    log = tmp_path / "log"
    program = shlex.join([sys.executable, str(write(PEER, "peer.py")), str(log)])
    peers = {"peer": program + " {corpus} {output} {window}"}
    settings = {"window": [2, 3], "workers": 1, "vector_size": 16}
    plan = Plan({"c": corpus}, ["cbow"], settings, ["w2vbench"], ["corpus_file"], peers)

    training = train(plan, tmp_path / "runs", scheduler=scheduler)

    lines = sorted(line.split() for line in log.read_text().splitlines())
    assert [line[2] for line in lines] == ["None"] * 2
    assert all(float(one[1]) < float(other[0]) for one, other in pairwise(lines))
    assert all(run.host for run in training.results)
    (ours,) = training.vectors["cbow window=3 (w2vbench)"]
    here = Word2Vec(corpus_file=corpus, window=3, workers=1, vector_size=16).wv
    assert (ours.vectors == here.vectors).all()

    sent = []

    def run(cluster, groups, announce):
        sent.extend(len(group) for group in groups)
        raise KeyboardInterrupt

    monkeypatch.setattr("w2vbench.eval.trainers.cluster.Cluster.run", run)
    assert train(plan, tmp_path / "runs", scheduler=scheduler).results == training.results
    next((tmp_path / "runs").glob(f"*/{RESULT}")).unlink()
    with pytest.raises(KeyboardInterrupt):
        train(plan, tmp_path / "runs", scheduler=scheduler)
    assert sent == [2]  # the run that was lost, and the one that it is compared with


def test_the_run_of_a_killed_worker_is_made_again(corpus, write, tmp_path):
    mark, script = tmp_path / "killed", write(KILLS_ITS_WORKER_ONCE, "peer.py")
    program = shlex.join([sys.executable, str(script), str(mark)])
    peers = {"peer": f"{program} {{corpus}} {{output}} {os.getpid()}"}
    plan = Plan({"c": corpus}, ["cbow"], {"workers": 1}, ["w2vbench"], ["corpus_file"], peers)
    # The dead worker's lock on the host is free again after this long.
    lease = {"lease-timeout": "2s", "lease-validation-interval": "200ms"}
    config = pytest.importorskip("dask").config.set(
        {
            "distributed.scheduler.locks": lease,
            "distributed.scheduler.active-memory-manager.interval": "50ms",  # drops spare copies
        }
    )

    with config, local_cluster(2, processes=True) as cluster:
        before = {nanny.pid for nanny in cluster.workers.values()}
        training = train(plan, scheduler=cluster.scheduler_address)
        assert len(before - {nanny.pid for nanny in cluster.workers.values()}) == 1

    assert [run.library for run in training.results] == ["w2vbench", "peer"]


def test_a_suite_goes_to_the_cluster_encoded(scheduler, corpus, write, tmp_path, capsys):
    text = (
        "models = ['cbow']\nlibraries = ['w2vbench']\nsets = ['wordsim353']\ncorpora.c = 'f*.txt'"
    )
    command = ["--scheduler", scheduler, "--json", str(tmp_path / "o"), "--suite"]
    assert main([*command, str(write(text, "s.toml"))]) == 0
    (result,) = json.loads((tmp_path / "o").read_text())["results"]
    assert result["source"] == "encoded"
    assert result["measurement"]["corpus_words"] == len(corpus.read_text().split())
    assert f"on {result['host']}" in capsys.readouterr().err

    assert main([*command, str(write(text + "\nsettings.min_count = 9999", "s.toml"))]) == 1
    assert "no word reaches min_count" in capsys.readouterr().err


def test_a_missing_dask_names_the_extra(corpus, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "w2vbench.backends.dask", raising=False)
    with pytest.raises(ImportError, match="the extra `dask`"):
        runner.train(Plan({"c": corpus}), scheduler="inproc://nowhere")


def test_tokenising_is_timed_wherever_there_is_a_rival(corpus, write):
    alone = "corpora.c = 'file.txt'\nlibraries = ['w2vbench']"
    assert read_suite(write(alone, "s.toml"))[0].sources == ["encoded"]
    assert read_suite(write(alone, "s.toml"), has_peers=True)[0].sources == ["corpus_file"]
    assert read_suite(write("corpora.c = 'file.txt'", "s.toml"))[0].sources == ["corpus_file"]
    with pytest.raises(ValueError, match="beside gensim"):
        Plan({"c": corpus}, sources=["encoded"])
