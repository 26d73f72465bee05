import inspect

import gensim.models
import pytest
from builders import assert_same_model
from gensim.models import KeyedVectors, Word2Vec

import w2vbench


def test_construction_and_loading_switch_and_switch_back(sentences, tmp_path):
    path = str(tmp_path / "m")
    with w2vbench.patch_gensim():
        with w2vbench.patch_gensim():
            pass
        model = Word2Vec(sentences, workers=1)
        model.save(path)
        model.wv.save_word2vec_format(path + ".txt")
        assert type(model) is type(Word2Vec.load(path)) is w2vbench.Word2Vec
        for vectors in (KeyedVectors(3), KeyedVectors.load_word2vec_format(path + ".txt")):
            assert type(vectors) is w2vbench.KeyedVectors
    for kind in (Word2Vec, KeyedVectors, w2vbench.Word2Vec, w2vbench.KeyedVectors):
        assert "vector_size" in inspect.signature(kind).parameters
    assert_same_model(model, w2vbench.Word2Vec(sentences, workers=1))
    assert type(Word2Vec(sentences)) is type(Word2Vec.load(path)) is Word2Vec
    assert type(KeyedVectors.load_word2vec_format(path + ".txt")) is KeyedVectors


def test_fasttext_and_doc2vec_are_spared(sentences, tmp_path):
    documents = [gensim.models.doc2vec.TaggedDocument(s, [n]) for n, s in enumerate(sentences)]
    with w2vbench.patch_gensim():
        for model in (
            gensim.models.FastText(sentences, bucket=50),
            gensim.models.Doc2Vec(documents),
        ):
            model.save(str(tmp_path / "m"))
            assert type(type(model).load(str(tmp_path / "m"))) is type(model)
            assert b"w2vbench." not in (tmp_path / "m").read_bytes()


def test_the_node2vec_package_trains_on_our_kernels():
    node2vec, networkx = pytest.importorskip("node2vec"), pytest.importorskip("networkx")
    graph = networkx.connected_caveman_graph(4, 10)
    walks = node2vec.Node2Vec(
        graph, dimensions=16, walk_length=20, num_walks=50, quiet=True, seed=1
    )
    with w2vbench.patch_gensim():
        model = walks.fit(window=5, min_count=1)
    assert type(model) is w2vbench.Word2Vec
    nearest = [int(model.wv.most_similar(str(node))[0][0]) for node in graph]
    assert sum(other // 10 == node // 10 for node, other in zip(graph, nearest, strict=True)) >= 34
