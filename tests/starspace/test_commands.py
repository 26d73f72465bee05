import gzip
import io
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import numpy as np
import pytest

from w2vbench.cli.main import main
from w2vbench.cli.starspace_flags import SETTING_BY_FLAG
from w2vbench.starspace import ORIGINAL, Settings, StarSpace

LADDER = "up\t1\ndown\t-1\n__label__a\t3\n__label__b\t2\n__label__c\t1\n"
ORIGINAL_FLAGS = """-label __label__ -weightSep : -minCount 1 -minCountLabel 1 -ngrams 1
    -bucket 2000000 -trainMode 0 -dim 100 -epoch 5 -loss hinge -similarity cosine -margin 0.05
    -p 0.5 -negSearchLimit 50 -maxNegSamples 10 -batchSize 5 -lr 0.01 -termLr 1e-9 -norm 1
    -initRandSd 0.001 -dropoutLHS 0 -dropoutRHS 0 -ws 5 -wordWeight 0.5 -validationPatience 10
    -K 5 -adagrad true -shareEmb 1 -trainWord 0 -useWeight 0 -normalizeText false -excludeLHS 0
    -verbose 0 -debug 0 -saveEveryEpoch 0 -saveTempModel 0 --fileFormat fastText -numGzFile 1"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, labelled, write):
    monkeypatch.chdir(tmp_path)
    write(labelled, "train")
    write(LADDER, "ladder.tsv")

    def run(line, given="", status=0):
        data = given.encode() if isinstance(given, str) else given
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        try:
            found = main(["starspace", *line.split()])
        except SystemExit as exit:
            found = exit.code
        printed = capsys.readouterr()
        assert found == status, printed.err
        return printed.err if status else printed.out

    return run


@pytest.mark.parametrize(
    ("flags", "settings"),
    [("", ORIGINAL), (ORIGINAL_FLAGS, ORIGINAL), ("-defaults w2vbench -incompleteTsv 1", {})],
)
def test_train_gives_what_the_class_gives(run, flags, settings):
    run(f"train -trainFile train -model m -thread 1 {flags}")
    expected = StarSpace(workers=1, **settings).train("train")
    assert StarSpace.load("m").settings == expected.settings
    for model in (StarSpace.load("m"), StarSpace.load_tsv("m.tsv")):
        np.testing.assert_array_equal(model.word_vectors.vectors, expected.word_vectors.vectors)
    for name in ("m", "m.tsv"):
        assert run(f"test -testFile train -model {name}").startswith("raw        hit@1 1.0000")


def test_a_tsv_without_the_ngrams_is_written_only_on_request(run):
    ours = "train -trainFile train -model m -defaults w2vbench"
    run(ours)
    assert not Path("m.tsv").exists()
    run("train -trainFile train -model m -ngrams 2")  # as the original does
    before = Path("m.tsv").read_bytes()
    assert "m.tsv is from another model" in run(ours, status=1)
    assert Path("m.tsv").read_bytes() == before


def test_odd_tokens_from_a_tsv_go_back_into_one(run, write):
    write("\t0.5\t0.25\nprix\xa0:\t0.25\t1.5\n", "odd.tsv")
    run("train -trainFile train -model m -initModel odd.tsv")
    assert StarSpace.load_tsv("m.tsv").word_vectors.index_to_key[:2] == ["", "prix\xa0:"]


def test_every_setting_has_a_flag_and_help(run):
    assert set(SETTING_BY_FLAG.values()) == {f.name for f in fields(Settings)}
    assert "-negSearchLimit" in run("train --help")


def test_a_model_remembers_its_mode_and_format(run, write, groups):
    write("".join("\t".join(group) + "\n" for group in groups), "articles")
    write("apple\nsaw\ncrow\n", "base")
    run("train -trainFile articles -model m -trainMode 3 -fileFormat labelDoc -epoch 50")
    write("pear\tapple\n", "test")
    assert "hit@1 1.0000" in run("test -testFile test -model m -basedoc base -excludeLHS 1")
    assert run("query_predict m 1 base", "owl\n").startswith("owl\tcrow\t")
    assert "basedoc" in run("test -testFile test -model m", status=1)


def test_parts_checkpoints_words_and_going_on(run, write, labelled):
    write(gzip.compress(labelled.encode()), "part00.gz")
    write(gzip.compress(b"__label__fish trout\nno label\n"), "part01.gz")
    run("train -trainFile train -model first -dim 4")
    run(
        "train -trainFile part -compressFile gzip -numGzFile 2 -model m -initModel first -epoch 2 "
        "-trainWord 1 -saveEveryEpoch 1 -saveTempModel 1 -validationFile train"
    )
    model = StarSpace.load("m_epoch1")
    assert (model.settings.dim, model.kinds) == (4, ["classification", "words"])
    assert model.labels == ["fruit", "tool", "bird", "fish"]
    assert Path("m_epoch2.tsv").exists()


def test_metrics_and_the_prediction_file(run, write):
    write("up __label__b\n", "test")
    write("up __label__a\n", "known")
    flags = "-similarity dot -predictionFile out -K 2 -knownFiles known"
    raw, filtered, *_, title, metrics = run(
        f"test -testFile test -model ladder.tsv {flags}"
    ).splitlines()
    assert raw.endswith("mean rank 2.00  MRR 0.5000")
    assert filtered.endswith("mean rank 1.00  MRR 1.0000")
    assert title == "Evaluation Metrics : "
    assert metrics == "hit@1: 0 hit@10: 1 hit@20: 1 hit@50: 1 mean ranks : 2 Total examples : 1"
    assert Path("out").read_text() == (
        "Example 0:\nLHS:\nup \nRHS: \n__label__b \nPredictions: \n"
        "(--) [3]\t__label__a \n(++) [2]\t__label__b \n\n"
    )


def test_the_prediction_file_hides_the_query_and_lists_a_target_outside_the_basedoc(run, write):
    write("__label__a __label__b\n", "test")
    write("__label__a\n__label__c\n", "base")
    flags = "-trainMode 4 -similarity dot -predictionFile out -excludeLHS 1 -basedoc base"
    assert "raw        hit@1 1.0000" in run(f"test -testFile test -model ladder.tsv {flags}")
    assert Path("out").read_text().endswith(": \n(++) [6]\t__label__b \n(--) [3]\t__label__c \n\n")


def test_the_utilities(run, write):
    assert run("query_predict ladder.tsv 1 -similarity dot", "\ufeffup\r\n\nunseen\ndown\n") == (
        "up\t__label__a\t3.000000\ndown\t__label__c\t-1.000000\n"
    )
    assert run("query_nn ladder.tsv 1", "down\n") == "down\tdown\t1.000000\n"
    write("down\n\nup\n", "texts")
    assert run("embed_doc ladder.tsv texts") == "down\n-1\n\n0\nup\n1\n"


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("", 2, "one of train"),
        ("train -model m", 2, "needs -trainFile"),
        (
            "train -trainFile train -model m -epochs 3",
            2,
            "unknown flag -epochs; did you mean -epoch?",
        ),
        ("train -trainFile train -model m -dim", 2, "-dim needs a value"),
        ("train -trainFile train -model m -dim ten", 2, "-dim must be a whole number"),
        ("train -trainFile train -model m -adagrad maybe", 2, "-adagrad must be true or false"),
        ("train -trainFile train -model m -trainMode 6", 2, "from 0 to 5"),
        ("query_nn", 2, "needs a MODEL"),
        ("query_nn ladder.tsv 0", 1, "K must be"),
        ("train -trainFile absent -model m", 1, "absent"),
        ("train -trainFile train -model train", 1, "overwrite"),
        ("train -trainFile train -model absent/m", 1, "folder"),
        ("train -trainFile train -model m -label #", 1, "no labels"),
        ("train -trainFile train -model m -initModel ladder.tsv -dim 5", 1, "dim is 5"),
        ("test -testFile train -model train", 1, "not a whole StarSpace model"),
        ("test -testFile train -model ladder.tsv", 1, "in the model's dictionary"),
    ],
)
def test_errors_take_one_line(run, line, status, cause):
    (message,) = run(line, status=status).splitlines()
    assert cause in message


def test_an_interrupt_keeps_the_new_model_beside_the_old(run, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    run("train -trainFile train -model m -epoch 1")
    old = Path("m").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr("w2vbench.starspace.model.read_tasks", interrupt)
        run("train -trainFile train -model m -initModel m", status=130)
    assert not Path("m_interrupted").exists()
    with monkeypatch.context() as patch:
        patch.setattr("w2vbench.cli.starspace._describe", interrupt)
        message = run("train -trainFile train -model m -verbose 1 -lr 0.1", status=130)
    assert "-initModel m_interrupted" in message
    assert Path("m").read_bytes() == old
    assert "hit@1 1.0000" in run("test -testFile train -model m_interrupted")
    run("train -trainFile train -model m -initModel m_interrupted")


def test_undecodable_input_is_named_by_its_line(run):
    given = "up\rdown\r\nup café\n".encode("latin-1")
    assert "standard input, line 3: not UTF-8" in run("query_nn ladder.tsv", given, status=1)
    assert "up café\t" in run("query_nn ladder.tsv -encoding latin-1", given)


def test_the_command_starts_without_the_library_for_compressed_files(run):
    code = "import sys; from w2vbench.cli.main import main; "
    code += "sys.exit(main('starspace train -trainFile train -model m'.split()) "
    code += "or 'smart_open' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
