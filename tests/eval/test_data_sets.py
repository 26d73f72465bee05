import csv
import hashlib
import io
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import unquote

import pooch
import pytest

from w2vbench.eval import REGISTRY, analogy_set, load_sets
from w2vbench.eval.datasets import loading, registry
from w2vbench.eval.datasets.loading import choose_entries
from w2vbench.scoring.analogy_files import read_rated_relations
from w2vbench.scoring.pair_files import read_pairs

PAIRS = b"a\tb\t1\nc\td\t2\n"


@pytest.fixture
def server(monkeypatch):
    """Serves made-up files for mc30 and BATS, whose checksums the registry then holds."""
    files = {REGISTRY["mc30"].path: PAIRS} | dict.fromkeys(REGISTRY["bats"].files, b"a\tb/c\nd\te")
    for path, content in files.items():
        monkeypatch.setitem(registry.checksums(), path, hashlib.sha256(content).hexdigest())

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            running.asked.append(self.path)
            content = running.files.get(registry.HOST + self.path)
            if running.faults:
                return running.faults.pop()(self)
            self.send_response(404 if content is None else 200)
            self.end_headers()
            self.wfile.write(content or b"")

        def log_message(self, *arguments):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as running:
        monkeypatch.setattr(registry, "HOST", f"http://127.0.0.1:{running.server_port}")
        running.asked, running.faults = [], []
        running.files = {registry.address(path): content for path, content in files.items()}
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield running
        running.shutdown()


def sizes(sets):
    return {found.name: len(found) for found in sets.loaded}


def test_a_set_is_fetched_once_and_again_if_its_copy_is_damaged(server, tmp_path):
    assert sizes(load_sets(["mc30", "bats"])) == {"mc30": 2, "bats": 80}
    assert sizes(load_sets(["mc30", "bats"], offline=True)) == {"mc30": 2, "bats": 80}
    assert sizes(load_sets("mc30")) == {"mc30": 2}
    assert len(server.asked) == 41
    (tmp_path / "cache" / REGISTRY["mc30"].path).write_bytes(PAIRS[:6])
    assert load_sets("mc30", offline=True).left_out == {"mc30": "not in the cache, and offline"}
    assert sizes(load_sets("mc30")) == {"mc30": 2}


def test_a_wrong_or_missing_download_leaves_only_that_set_out(server, tmp_path):
    server.files[registry.address(REGISTRY["mc30"].path)] = PAIRS + b"e\tf\t3\n"
    sets = load_sets(["rg65", "mc30", "bats"])
    assert sizes(sets) == {"bats": 80}
    assert "checksum" in sets.left_out["mc30"]
    assert "404" in sets.left_out["rg65"]
    assert not list((tmp_path / "cache/similarity/en").iterdir())


def hang_up(handler):
    handler.close_connection = True


def answer(status, **headers):
    def fault(handler):
        handler.send_response(status)
        for name, value in headers.items():
            handler.send_header(name.replace("_", "-"), value)
        handler.end_headers()

    return fault


@pytest.mark.parametrize(
    ("fault", "waits"),
    [
        (hang_up, [0.001, 0.002]),
        (answer(200, Content_Length="99"), [0.001, 0.002]),
        (answer(503), [0.001, 0.002]),
        (answer(429, Retry_After="7"), [7, 7]),
        (answer(429, Retry_After="soon"), [0.001, 0.002]),
    ],
)
def test_a_download_is_tried_again(server, monkeypatch, fault, waits):
    monkeypatch.setattr(loading, "time", SimpleNamespace(sleep=(slept := []).append))
    server.faults += [fault] * 2
    assert (sizes(load_sets(["mc30", "bats"])), slept) == ({"mc30": 2, "bats": 80}, waits)


@pytest.mark.parametrize("faults", [[hang_up] * 3, [answer(429, Retry_After="3600")]])
def test_a_set_that_keeps_failing_does_not_take_the_others_with_it(server, faults):
    server.faults += faults
    sets = load_sets(["mc30", "bats"])
    assert (sizes(sets), list(sets.left_out)) == ({"bats": 80}, ["mc30"])


def test_downloads_show_a_bar_on_a_terminal(server, monkeypatch):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr("w2vbench._runtime.progress.BAR_DELAY", 0)
    load_sets("bats")
    assert "downloading data sets" in screen.getvalue()


def test_with_no_network_two_sets_are_tried_and_the_bundled_sets_remain(monkeypatch):
    tried, retrieve = [], pooch.retrieve
    monkeypatch.setattr(pooch, "retrieve", lambda *given: tried.append(given) or retrieve(*given))
    sets = load_sets()
    assert sizes(sets) == {"wordsim353": 353, "simlex999": 999, "google": 19544}
    assert len(tried) == 2 * 3
    assert len(sets.left_out) == len(REGISTRY) - 3
    assert set(sets.left_out.values()) == {
        "not in the cache, and the download failed (ConnectionError)"
    }


def test_a_data_folder_is_checked_and_nothing_is_fetched(server, tmp_path):
    load_sets(["mc30", "bats"])
    server.asked.clear()
    folder = shutil.move(tmp_path / "cache", tmp_path / "data")
    (folder / REGISTRY["bats"].files[3]).write_text("a\tb")
    sets = load_sets(["mc30", "bats", "rg65"], folder)
    assert (sizes(sets), server.asked) == ({"mc30": 2}, [])
    assert "superlative].txt is not the published file" in sets.left_out["bats"]
    assert sets.left_out["rg65"] == f"not in {folder}"
    with pytest.raises(FileNotFoundError, match="absent"):
        load_sets("all", tmp_path / "absent")


def test_sets_are_chosen_by_name_kind_or_language():
    chosen = [
        entry.name for entry in choose_entries(["RU", "sentences", "men", "stsb-dev", "none"])
    ]
    assert chosen == ["men", "wordsim353-ru", "simlex999-ru", "stsb-dev", "stsb-test"]
    with pytest.raises(ValueError, match="no data set 'mens'"):
        choose_entries(["mens"])


def test_a_folder_of_relations(write, tmp_path):
    write("\ufeffcat\tkitten/kitty/\r\n\r\ndog puppy\r\nhorse\tfoal", "young.txt")
    found = analogy_set(tmp_path)
    assert (len(found), found.relations[0].pairs[0]) == (6, ("cat", ("kitten", "kitty")))
    write("cat\tcats\ndog\n", "plural.txt")
    with pytest.raises(ValueError, match=r"plural\.txt, line 2: a word and its answers"):
        analogy_set(tmp_path)


def test_every_published_file_has_its_number_of_items(shared):
    sets = load_sets("all", shared / "data")
    assert sizes(sets) == {name: entry.size for name, entry in REGISTRY.items()}
    semeval = next(found for found in sets.loaded if found.name == "semeval2012").relations
    assert len(semeval) == 79
    assert min(len(relation.paradigms) for relation in semeval) >= 2
    for name, size in {"EN-WS-353-ALL.txt": 353, "EN-SIMLEX-999.txt": 999, "men.csv": 3000}.items():
        assert len(read_pairs(shared / "data/similarity/en" / name)) == size


def test_addresses_and_checksums_are_those_of_the_origins(shared):
    with open(shared / "data/ORIGINS.tsv") as file:
        origins = {path: rest for path, *rest in csv.reader(file, delimiter="\t")}
    for path, digest in registry.checksums().items():
        assert origins[path][0] == digest
        assert unquote(registry.address(path)) == "/".join([registry.HOST, *origins[path][1:]])
    assert {path for entry in REGISTRY.values() for path in entry.files} == set(
        registry.checksums()
    )


def test_a_relations_name_is_not_one_of_its_paradigms(write):
    paradigms = write("2, a, PARTS, Whole:Part (noun:noun), boat:keel. tree: twig,shoe:lace\n")
    ratings = write('# a comment\n-12.5 "T-shirt:sleeve"\n', "GoldRatings-2a.txt")
    examples = [("boat", "keel"), ("tree", "twig"), ("shoe", "lace")]
    expected = [("2a", examples, [("T-shirt", "sleeve", -12.5)])]
    assert read_rated_relations(paradigms, [ratings]) == expected
