"""Puts a corpus into one plain UTF-8 file, so that all trainers read the same bytes."""

from collections.abc import Iterable
from pathlib import Path

from w2vbench.corpus.encoded import text_source
from w2vbench.io.files import FilePath, open_text

WIKIPEDIA_SAMPLE = "enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
NEWS_SAMPLE = "lee_background.cor"


def write_corpus(name: str | None, encoding: str, target: Path) -> None:
    """Write a corpus as plain text to `target`.

    `name` is any `corpus_file`, "text8" for gensim's download, or None for the bundled samples.
    """
    if name is None:
        _write_bundled(target)
    elif name == "text8" and not Path(name).exists():
        _write_text8(target)
    elif saved := (source := text_source(name, encoding))._encoded_corpus:
        with target.open("wb") as file:
            file.writelines(saved.spell())
    else:
        _join_files(source.paths, encoding, target)


def _join_files(paths: Iterable[FilePath], encoding: str, target: Path) -> None:
    last = "\n"
    with target.open("w", encoding="utf-8") as joined:
        for path in paths:
            if not last.endswith("\n"):  # a file's end is a sentence's end
                joined.write(last := "\n")
            with open_text(path, encoding, is_corpus=True) as file:
                while text := file.read(1 << 20):
                    joined.write(last := text)


def _write_bundled(target: Path) -> None:
    from gensim.corpora import WikiCorpus
    from gensim.test.utils import datapath
    from gensim.utils import simple_preprocess

    with target.open("w", encoding="utf-8") as file:
        for article in WikiCorpus(datapath(WIKIPEDIA_SAMPLE), dictionary={}).get_texts():
            print(*article, file=file)
        with open_text(datapath(NEWS_SAMPLE), "utf-8") as news:
            for story in news:
                print(*simple_preprocess(story), file=file)


def _write_text8(target: Path) -> None:
    import gensim.downloader
    from gensim.models.word2vec import Text8Corpus

    from w2vbench.eval.datasets.loading import with_retries

    def download() -> str:
        try:
            return gensim.downloader.load("text8", return_path=True)
        except ValueError as error:  # which gensim raises if it cannot fetch its index
            raise ConnectionError(error) from error

    try:
        path = with_retries(download)
    except OSError as error:
        raise OSError(f"cannot download text8 ({error}); pass the path of a copy") from error
    with target.open("w", encoding="utf-8") as file:
        for sentence in Text8Corpus(path):
            file.write(" ".join(sentence) + "\n")
