"""The `w2vbench` command: train, encode, convert, query and starspace."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import w2vbench
from w2vbench.backends.devices import DEVICES
from w2vbench.cli.common import (
    Parser,
    add_training_options,
    check_output,
    input_lines,
    run_command,
    training_settings,
)
from w2vbench.corpus.discovery import ENCODED_SUFFIX, find_files
from w2vbench.corpus.encoded import holds_encoded_corpus
from w2vbench.io.files import BOM
from w2vbench.io.paths import refuse_safetensors_name, suffix_of
from w2vbench.vector_files import (
    FORMATS,
    FORMATS_HELP,
    VectorFile,
    format_of,
    holds_vectors,
    save_vectors,
)

CORPUS_HELP = "a text file with one sentence a line, compressed or not; a folder; or a pattern"


def main(argv: Sequence[str] | None = None) -> int:
    """Run `w2vbench`, and return its exit status."""
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] == "starspace":  # it has its own parser, for the original's `-flag` syntax
        from w2vbench.cli import starspace

        return starspace.main(argv[1:])
    arguments = _parser().parse_args(argv)
    return run_command("w2vbench", lambda: arguments.run(arguments))


def _parser() -> Parser:
    parser = Parser(prog="w2vbench", description="Train, convert and query word vectors.")
    parser.add_argument("--version", action="version", version=w2vbench.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(
        run: Callable[[argparse.Namespace], None], epilog: str | None = FORMATS_HELP
    ) -> argparse.ArgumentParser:
        name, text = run.__name__.lstrip("_"), run.__doc__
        made = commands.add_parser(name, help=text, description=text, epilog=epilog)
        made.set_defaults(run=run)
        made.add_argument("--encoding", default="utf-8", help="of the input (default: utf-8)")
        return made

    train = command(_train)
    train.add_argument("corpus", nargs="+", help=f"{CORPUS_HELP}; or an encoded corpus")
    _add_output(train, "where the vectors go; a .model file gets the whole model")
    train.add_argument("--sg", action="store_true", help="train skip-gram, not CBOW")
    train.add_argument("--hs", action="store_true", help="use hierarchical softmax, not negatives")
    train.add_argument("--softmax", action="store_true", help="use the exact softmax (slow)")
    train.add_argument("--tie-vectors", action="store_true", help="use one table for both roles")
    train.add_argument("--unk-token", metavar="KEY", help="train this key on the words left out")
    train.add_argument(
        "--deterministic", action="store_true", help="repeat exactly for a seed and --workers"
    )
    train.add_argument("--device", choices=DEVICES, default="cpu", help="(default: cpu)")
    add_training_options(train)

    encode = command(_encode, epilog=None)
    encode.add_argument("corpus", nargs="+", help=CORPUS_HELP)
    encode.add_argument("output", help=f"the file to write, whose name ends in {ENCODED_SUFFIX}")
    encode.add_argument(
        "--workers", type=int, default=-1, metavar="N", help="threads (default: one for each core)"
    )

    convert = command(_convert)
    _add_input(convert)
    _add_output(convert, "the file to write")

    query = command(_query)
    _add_input(query)
    query.add_argument(
        "keys", nargs="*", help="keys to add up; with none, each line of standard input is a query"
    )
    query.add_argument("--minus", nargs="+", default=[], metavar="KEY", help="keys to subtract")
    query.add_argument("--topn", type=int, default=10, metavar="N", help="(default: 10)")

    commands.add_parser("starspace", help="Embed labels, documents, users and graphs.")
    return parser


def _add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", help="a file of vectors")
    parser.add_argument("--from", dest="source", choices=FORMATS, help="the input's format")
    parser.add_argument("--limit", type=int, metavar="N", help="use only the first N vectors")
    parser.add_argument(
        "--unicode-errors",
        choices=["strict", "replace", "ignore"],
        default="strict",
        help="what to do with a key that is not valid text (default: strict)",
    )
    parser.add_argument(
        "--allow-numbers-in-keys", action="store_true", help="accept keys such as 'route 66'"
    )


def _add_output(parser: argparse.ArgumentParser, text: str) -> None:
    parser.add_argument("output", help=text)
    parser.add_argument("--to", dest="target", choices=FORMATS, help="the output's format")


def _train(arguments: argparse.Namespace) -> None:
    """Train vectors on a corpus."""
    target = _output_format(arguments, find_files(arguments.corpus))
    settings = training_settings(arguments, **({"negative": 0} if arguments.hs else {}))
    model = w2vbench.Word2Vec(
        corpus_file=arguments.corpus,
        sg=arguments.sg,
        hs=arguments.hs,
        softmax=arguments.softmax,
        tie_vectors=arguments.tie_vectors,
        unk_token=arguments.unk_token,
        deterministic=arguments.deterministic,
        encoding=arguments.encoding,
        device=arguments.device,
        **settings,
    )
    is_model = target == "gensim" and suffix_of(arguments.output) == ".model"
    save_vectors(model if is_model else model.wv, arguments.output, target)
    print(f"{len(model.wv):,} vectors from {model.corpus_total_words:,} words", file=sys.stderr)


def _encode(arguments: argparse.Namespace) -> None:
    """Tokenise a corpus once, to train on it many times."""
    check_output(arguments.output, "an encoded corpus", holds_encoded_corpus)
    corpus = w2vbench.encode_corpus(
        arguments.corpus, arguments.output, encoding=arguments.encoding, workers=arguments.workers
    )
    print(f"{corpus.words:,} words, {len(corpus.tokens):,} distinct", file=sys.stderr)


def _convert(arguments: argparse.Namespace) -> None:
    """Write vectors in another format."""
    target = _output_format(arguments, [arguments.input])
    save_vectors(_load(arguments), arguments.output, target)


def _query(arguments: argparse.Namespace) -> None:
    """Print the nearest keys, as lines of query, key and cosine with tabs between."""
    if arguments.topn < 1:
        raise ValueError(f"--topn must be positive, not {arguments.topn}")
    vectors = _load(arguments)
    by_text = {str(key): key for key in vectors.key_to_index if not isinstance(key, str)}

    def keys(texts: Sequence[str]) -> list[Any]:
        return [text if text in vectors else by_text.get(text, text) for text in texts]

    if arguments.keys or arguments.minus:
        queries = [arguments.keys]
    else:
        lines = filter(None, (line.removeprefix(BOM).strip() for line in input_lines("utf-8")))
        queries = [[line] if line in vectors else line.split() for line in lines]
    batch = [{"positive": keys(query), "negative": keys(arguments.minus)} for query in queries]
    for query, hits in zip(queries, vectors.most_similar_batch(batch, arguments.topn), strict=True):
        name = " ".join([*query, *(f"-{key}" for key in arguments.minus)])
        for key, cosine in hits:
            print(f"{name}\t{key}\t{cosine:.6f}")


def _output_format(arguments: argparse.Namespace, inputs: Sequence[str]) -> str:
    """Check that the output may be written, and return its format."""
    output = arguments.output
    target = format_of(output, arguments.target, "--to")
    if target != "safetensors":
        refuse_safetensors_name(output)
    holds = partial(holds_vectors, target=target)
    check_output(output, f"vectors in the format {target}", holds, inputs)
    return target


def _load(arguments: argparse.Namespace) -> w2vbench.KeyedVectors:
    limit = arguments.limit
    if limit is not None and limit < 1:
        raise ValueError(f"--limit must be positive, not {limit}")
    options = (arguments.encoding, arguments.unicode_errors, arguments.allow_numbers_in_keys)
    vectors = VectorFile(arguments.input, arguments.source, *options).load(limit)
    if limit and len(vectors) > limit:
        return vectors.vectors_for_all(vectors.index_to_key[:limit], copy_vecattrs=True)
    return vectors
