import csv
import io
import json
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from w2vbench.eval import Report, analogy_set, evaluate, pair_set
from w2vbench.eval.evaluation import Score
from w2vbench.eval.trainers.runner import Result, Training
from w2vbench.eval.trainers.trial import Measurement

HOSTILE = "=1+1 <script>document.title='x'</script> $a_{$ | *b* [c](d) 猫"


@pytest.fixture
def report(world, write):
    questions = write(world.questions.read_text().replace("low", HOSTILE), "q.txt")
    scores = dict.fromkeys(("wordsim353", "simlex999", "analogy"), Score(None, 0, 1))
    runs = [
        Result("c", model, "", "w2vbench", "iterable", {"seed": 1}, measured, 10, False, scores)
        for model, measured in {
            HOSTILE: Measurement(2, 0, 0, 10, 10, 1, [3.0, 2.5]),
            "other": Measurement(9, 0, 0, 10, 10, 1),
        }.items()
    ]
    models = {runs[0].name: world.vectors(0.5), runs[1].name: world.vectors(2, without={"x1"})}
    evaluation = evaluate(models, [pair_set(world.pairs), analogy_set(questions)])
    return Report(evaluation, Training("c", {"epochs": 2}, runs, {}, {}))


def test_every_kind_of_report_has_the_scores(report):
    score = report.evaluation.score("other (w2vbench)", "p.tsv")
    cell = "{:.3f} [{:.3f}, {:.3f}]".format(score.value, *score.interval)
    for text in (report.as_text(), report.as_markdown()):
        assert re.search(rf"{score.known}/150\W+{re.escape(cell)}", text)
        assert "worse" in text
        assert "on the full sets" in text
        assert "by section" not in text
    assert "q.txt by section" in report.as_text(sections=True)
    stored = json.loads(report.as_json(), parse_constant=pytest.fail)
    assert score.value in [found["value"] for found in stored["evaluation"]["scores"]]
    rows = [
        row for row in csv.DictReader(io.StringIO(report.as_csv())) if row["model"] == score.model
    ]
    own, shared, _ = (row for row in rows if row["method"] == "Spearman")
    assert tuple(float(own[column]) for column in ("value", "low", "high")) == (
        score.value,
        *score.interval,
    )
    assert (shared["scope"], shared["verdict"]) == ("shared", "worse")
    assert [row["value"] for row in rows if row["method"] == "seconds"] == ["9"]


def test_names_stay_text(report):
    cells = [cell for row in csv.reader(io.StringIO(report.as_csv())) for cell in row]
    assert f"'{HOSTILE}" in cells
    assert not any(cell.startswith("=") for cell in cells)
    markdown = report.as_markdown(sections=True)
    assert not re.search(r"(?<!\\)(<script|\*b|\]\(d)", markdown)
    for table in re.findall(r"(?:^\|.*\n)+", markdown, re.M):
        assert len({len(re.findall(r"(?<!\\)\|", line)) for line in table.splitlines()}) == 1


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.texts = [], [], []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.filterwarnings("error")
def test_the_page_stands_alone(report):
    page = Page(report.as_html())
    assert page.tags.count("svg") == 7
    assert "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    for text in (HOSTILE, "Speed against quality", "Loss by epoch", report.machine["processor"]):
        assert text in page.texts


MEASURE = """<iframe src="report.html" width="1000" onload="
  const page = this.contentDocument, drawn = [...page.querySelectorAll('svg')];
  document.body.textContent = JSON.stringify({
    title: page.title,
    heights: drawn.map(svg => svg.getBoundingClientRect().height),
    labels: [...page.querySelectorAll('svg text')].map(text => text.textContent),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
  })"></iframe>"""


def test_the_page_in_a_browser(report, write, tmp_path):
    browser = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
    if browser is None:
        pytest.skip("needs Chromium")
    write(report.as_html(), "report.html")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--host-resolver-rules=MAP * ~NOTFOUND", "--allow-file-access-from-files"),
        *(f"--user-data-dir={tmp_path / 'profile'}", *["--no-sandbox"] * (os.geteuid() == 0)),
    ]
    command = [browser, *flags, "--dump-dom", write(MEASURE, "frame.html").as_uri()]
    shown = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout
    seen = json.loads("".join(Page(shown).texts))
    assert (seen["title"], seen["overflow"], len(seen["heights"])) == ("w2vbench report", 0, 7)
    assert min(seen["heights"]) > 80
    assert f"{HOSTILE} (w2vbench)" in seen["labels"]
