# ruff: noqa: RUF001
import numpy as np
import pytest
from builders import keyed
from gensim.models import KeyedVectors as GensimVectors
from gensim.test.utils import datapath
from scipy import stats

from w2vbench import KeyedVectors

PAIRS = [("a", "b", 8.5), ("a", "c", 1), ("b", "café", 6.25), ("c", "d", 3), ("d", "e", 7)]
PAIR_TEXT = "".join(f"{a}\t{b}\t{score}\n" for a, b, score in PAIRS)
QUESTIONS = ": one\na b c d\nb a café e\n: two\nc d a e\n"


def table(row, header=""):
    rows = [row.format(n=n, a=a, b=b, score=score) for n, (a, b, score) in enumerate(PAIRS)]
    return "\n".join([header, *rows])


@pytest.fixture
def vectors(random):
    return keyed({key: random.normal(size=4) for key in ["a", "b", "c", "d", "e", "café"]})


def words_of(name):
    with open(datapath(name)) as file:
        return sorted({word.lower() for word in file.read().split() if word.isalpha()})


def related_vectors(random, name, kind):
    """Vectors in so few dimensions, and for so few words, that some answers are right."""
    words = words_of(name)[::3] + words_of(name)[1::3]
    words += [word.title() for word in words[:40]]
    return keyed({word: random.normal(size=5) for word in words}, kind)


@pytest.mark.parametrize(
    "options",
    [{}, {"restrict_vocab": 200}, {"case_insensitive": False}, {"dummy4unknown": True}],
    ids=str,
)
class TestAgainstGensim:
    def test_pairs(self, random, options):
        theirs = related_vectors(random, "simlex999.txt", GensimVectors)
        ours, expected = (
            np.hstack(kv.evaluate_word_pairs(datapath("simlex999.txt"), **options))
            for kv in (KeyedVectors.adopt(theirs), theirs)
        )
        np.testing.assert_allclose(ours, expected, atol=1e-4)

    def test_analogies(self, random, options):
        theirs = related_vectors(random, "questions-words.txt", GensimVectors)
        (score, sections), (expected_score, expected) = (
            kv.evaluate_word_analogies(datapath("questions-words.txt"), **options)
            for kv in (KeyedVectors.adopt(theirs), theirs)
        )
        assert score == expected_score
        assert sum(map(len, list(sections[-1].values())[1:])) == 19544
        assert [{key: s[key] for key in expected[0]} for s in sections] == expected


@pytest.mark.parametrize("function", ["most_similar", "most_similar_cosmul"])
def test_the_answer_of_the_similarity_function_is_the_right_one(simd, random, write, function):
    vectors = keyed({f"w{n}": random.normal(size=20) for n in range(300)}, GensimVectors)
    questions = [random.choice(vectors.index_to_key, 3, replace=False).tolist() for _ in range(100)]
    lines = [
        f"{a} {b} {c} {getattr(vectors, function)([b, c], [a])[0][0]}\n" for a, b, c in questions
    ]
    ours, path = KeyedVectors.adopt(vectors), write("".join(lines))
    scores = {
        f: ours.evaluate_word_analogies(path, similarity_function=f)[0]
        for f in ("most_similar", "most_similar_cosmul")
    }
    assert scores.pop(function) == 1 > scores.popitem()[1]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PAIR_TEXT,
        PAIR_TEXT.upper(),
        PAIR_TEXT.replace("\n", "\r"),
        PAIR_TEXT.replace("\n", "\t\t\r\n\t\t\r\n"),
        PAIR_TEXT.replace("\t", " "),
        PAIR_TEXT.replace("\t", " ", 4),
        PAIR_TEXT.replace("\t", ", "),
        PAIR_TEXT.replace(".", ","),
        PAIR_TEXT.replace(".", ",").replace("\t", " "),
        PAIR_TEXT.replace(".", ",").replace("\t", ";"),
        "".join(f'"{a}","{b}","{str(score).replace(".", ",")}"\n' for a, b, score in PAIRS),
        PAIR_TEXT.replace("\t", "\t\t"),
        "Some word pairs\nw1\tw2\t(mean)\n" + PAIR_TEXT,
        "Word 1\tWord 2\tHuman (mean)\n" + PAIR_TEXT,
        "Ratings of 2020\nWord 1\tWord 2\tScore\n" + PAIR_TEXT,
        "My own word pairs\n\n# a comment\n" + PAIR_TEXT,
        "Wort 1\tWort 2\t\n" + PAIR_TEXT,
        "word1\tword2\n" + PAIR_TEXT,
        "w1\tw2\tscore\n" + PAIR_TEXT + "\t\t\nw1\tw2\tscore\n",
        "sep=;\nMy pairs;;\n" + table("{a};{b};{score}").replace(".", ","),
        table("{score}\t{a}\t{b}"),
        table("{n},{a},{b},{score}", ",word1,word2,similarity"),
        table("{n},{a},{b},{score}", ",word1,word2,similarity") + "\n5,,,",
        table("{score};{b};;{a}", "Score;Word 2;Note;Word 1"),
        table("{a}\t{b}\tN\t{score}\t4.{n}", "word1\tword2\tPOS\tSimLex999\tSD(SimLex)"),
        table("{a},{b},{score},{n},7", "Word 1,Word 2,Human (mean),1,2"),
        table("N,N,{a},{b},{score}", "pos1,pos2,word1,word2,gold"),
    ],
)
def test_pairs_as_people_save_them(vectors, write, text):
    cosines, gold = zip(*((vectors.similarity(a, b), score) for a, b, score in PAIRS), strict=True)
    pearson, spearman, unknown = vectors.evaluate_word_pairs(write(text))
    expected = stats.pearsonr(cosines, gold)[0], stats.spearmanr(cosines, gold)[0], 0
    assert (pearson[0], spearman[0], unknown) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no word pairs"),
        ("word1,word2,score\n", "no word pairs"),
        (PAIR_TEXT.replace("\t1\n", "\n"), "line 2: the score is missing"),
        (PAIR_TEXT.replace("\t8.5", "\t"), "line 1: the score is missing"),
        (PAIR_TEXT.replace("8.5", "N/A"), "line 1: .*not a number"),
        (PAIR_TEXT.replace("8.5", "about 8.5"), "line 1: .*not a number"),
        ("w1\tw2\tscore\n" + PAIR_TEXT.replace("8.5", "high"), "line 2: .*not a number"),
        (PAIR_TEXT.replace("8.5", "O.5"), "line 1: .*not a number"),
        (PAIR_TEXT.replace("8.5", "8.5\tnoun"), "line 1: there are 4 columns"),
        (PAIR_TEXT.replace("a\tb\t8.5", "a\tb"), "line 1: the score is missing.*skip_rows=1"),
        (PAIR_TEXT.replace("a\tb\t8.5", "a b 8.5 3"), "line 1: .*another separator"),
        (PAIR_TEXT.replace("6.25", "NaN"), "line 3: .*not finite"),
        (PAIR_TEXT.replace("6.25", "high"), "line 3: .*not a number"),
        (PAIR_TEXT.replace("6.25", "6\t25"), "line 3: two words and a score"),
        (PAIR_TEXT.replace("8.5", "8\t5"), "line 1: there are 4 columns"),
        (PAIR_TEXT.encode("latin-1"), "line 3: not UTF-8.*encoding"),
        (table("{a}\t{b}\t{score}\t0.{n}"), "line 2: there are 4 columns.*`columns`"),
        (table("{a},{b},{score},1", "w1,w2,sim,rating"), "line 1: several columns"),
        (table("id{n}\t{a}\t{b}\t{score}"), "line 2: there are 4 columns"),
        (table("{a} {b} x {score}"), "line 2: there are 4 columns"),
        (table("{a},{b},{score}", "w1,w2,score").replace(".", ","), "line 2: two words"),
        (table("{n};{a};{b};{score}", "id;w1;w2;score").replace("6.25", ""), "line 4: .*missing"),
        (PAIR_TEXT.replace("6.25", "6,250"), "line 3: .*decimals or thousands"),
        ("item1\titem2\t\nitem3\titem4\t1\nitem5\titem6\t2", "line 1: the score is missing"),
        ("left\tright\t\n" + PAIR_TEXT, "line 1: the score is missing"),
        (PAIR_TEXT.replace("8.5", "8.5 points"), "line 1: .*not a number"),
        (table("{n},{a},,{score}", ",word1,word2,similarity"), "line 2: two words"),
        (table("{n},{a},{score}", "type,word2,score"), "line 1: .*lacks the column of word 1"),
        ("x\ty\t1\nx\tz\t2\n", "unknown words; the keys are such as 'a', 'b', 'c'"),
    ],
)
def test_damaged_pairs_are_named(vectors, write, content, cause):
    with pytest.raises(ValueError, match=rf"file\.txt.*{cause}"):
        vectors.evaluate_word_pairs(write(content))


@pytest.mark.parametrize("columns", [("x", "Y", "Second rater"), (1, 2, 4)])
def test_columns_can_be_named(vectors, write, columns):
    expected = vectors.evaluate_word_pairs(write(PAIR_TEXT))
    path = write(table("{a};{b};0.{n};{score}", "x;y;first rater;second rater"))
    assert vectors.evaluate_word_pairs(path, columns=columns) == expected
    with pytest.raises(ValueError, match="`columns` must be three of"):
        vectors.evaluate_word_pairs(path, columns=("x", "y", "z"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (table("N\t{a}\t{b}\t{score}"), {"columns": (2, 3, 4)}),
        (table("{n},{a},{b},{score}"), {"columns": (2, 3, 4)}),
        (table("{a}\t{b}\tV\t{score}\tSYNONYMS"), {"columns": (1, 2, 4)}),
        (table("N;{a};{b};{score}", "Art;Begriff;Partner;Wert"), {"columns": (2, 3, "wert")}),
        (
            table('"{n}" "{a}" "{b}" {score}', '"word1" "word2" "score"'),
            {"columns": (2, 3, 4)},
        ),
        ("Ratings of 2020\n" + PAIR_TEXT, {"skip_rows": 1}),
        ("Ratings of 2020\nw1 w2 score\n" + PAIR_TEXT.replace("\t", " "), {"skip_rows": 1}),
        ("one\tother\t0-10\n" + PAIR_TEXT, {"skip_rows": 1}),
    ],
)
def test_the_option_that_an_error_names_resolves_it(vectors, write, text, options):
    expected = vectors.evaluate_word_pairs(write(PAIR_TEXT))
    with pytest.raises(ValueError, match=rf"line \d: .*{next(iter(options))}"):
        vectors.evaluate_word_pairs(write(text))
    assert vectors.evaluate_word_pairs(write(text), **options) == expected


def test_turkish_capitals_are_found_and_its_two_letters_i_stay_apart(write):
    rows = {"ırmak": [1, 0], "iğne": [1, 1], "Işık": [1, 3], "ilik": [0, 1], "ılık": [-1, 1]}
    pairs = "Irmak İğne 4\nIRMAK ışık 3\nırmak İlik 2\nırmak Ilık 1\n"
    _, spearman, unknown = keyed(rows).evaluate_word_pairs(write(pairs))
    assert (spearman[0], unknown) == (pytest.approx(1), 0)


def test_items_may_be_numbers(write):
    vectors = keyed({10: [1, 0], 20: [1, 1], 30: [0, 1], 40: [1, 9]})
    rows = ["10,20,2.5", "20,40,3", "30,40,4"]
    for text in ("\n".join(rows), "\n".join(["user,item,rating", *rows])):
        assert vectors.evaluate_word_pairs(write(text))[1][0] == 1


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + QUESTIONS,
        QUESTIONS.replace("\n", " \r\n\r\n"),
        QUESTIONS.replace(" ", "\t"),
        QUESTIONS.replace(" ", ";").replace(":;one", ": one;;;").replace(":;two", ": two;;;"),
        QUESTIONS.replace(": ", ":"),
        "My questions\n" + QUESTIONS,
        "My own set of analogy questions\n" + QUESTIONS,
        "word1 word2 word3 word4\n" + QUESTIONS,
        "Our set;;;\nWort 1;Wort 2;Wort 3;Wort 4\n: one;;;\na;b;c;d\nb;a;café;e\n: two;;;\nc;d;a;e",
        ",type,word1,word2,word3,target\n0,one,a,b,c,d\n1,two,c,d,a,e\n2,One,b,a,café,e",
        "target,word3,word2,word1,type,\nd,c,b,a,one,0\ne,café,a,b,one,1\ne,a,d,c,two,2",
        "answer;w1;w2;w3;Category\nd;a;b;c;one\ne;b;a;café;\ne;c;d;a;two",
    ],
)
def test_questions_as_people_save_them(vectors, write, text):
    expected = vectors.evaluate_word_analogies(write(QUESTIONS))
    assert [len(s["correct"] + s["incorrect"]) for s in expected[1]] == [2, 1, 3]
    assert vectors.evaluate_word_analogies(write(text)) == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (": one\n", "no analogy questions"),
        (QUESTIONS + "a b c\n", "line 6: 4 words expected, 3 found"),
        ("a b c\na b c d\n", "line 1: 4 words expected, 3 found"),
        (QUESTIONS.encode("latin-1"), "line 3: not UTF-8.*encoding"),
        ("w1,w2,w3,w4,type\na,b,,d,one\n", "line 2: 4 words expected, 3 found"),
        ("Four words of title\n" + QUESTIONS, "line 1: .*in no section.*skip_rows=1"),
        ("Four words of title\na\tb\tc\td\nb\ta\tc\te\n", "line 1: .*another separator"),
        ("type,word2,word3,target\none,b,c,d\n", "line 1: .*lacks the column of word 1"),
        ("id,word1,word2,word3\n1,a,b,c\n", "line 1: .*lacks the column of word 4"),
        ("section,first,second,answer\none,a,b,c\n", "line 1: name the columns"),
        ("w x y z\na b c z\n", "all 2 questions have unknown words"),
    ],
)
def test_damaged_questions_are_named(vectors, write, content, cause):
    with pytest.raises(ValueError, match=rf"file\.txt.*{cause}"):
        vectors.evaluate_word_analogies(write(content))


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("Four words of title\n\na b c d\nb a c e\n", 3),
        ("Title;;;\na;b;c;d\nb;a;c;e\n", 2),
        ("a e b d\nb e a d\n: rest\nc d a b\n", 3),
        ("a b c d\n\nb e c a\n\nb d c e\n", 3),
        ("w1 w2 w3 w4\nw5 w6 w7 w8\n", 2),
    ],
)
def test_a_line_that_reads_as_a_question_is_one(vectors, write, text, count):
    total = vectors.evaluate_word_analogies(write(text), dummy4unknown=True)[1][-1]
    assert len(total["correct"] + total["incorrect"]) == count


def test_an_unknown_similarity_function_is_refused(vectors, write):
    with pytest.raises(ValueError, match="similarity_function"):
        vectors.evaluate_word_analogies(write(QUESTIONS), similarity_function="nonsense")


def test_case_is_folded_without_merging_different_words(write):
    rows = {
        "masse": [-1, 0],
        "a": [1, 0],
        "b": [1, 0.1],
        "c": [0, 1],
        "C": [0, 1],
        "maße": [0.1, 1],
    }
    assert keyed(rows).evaluate_word_analogies(write("A B C Maße"))[0] == 1


def test_marks_in_section_names_and_words(write):
    vectors = keyed({"#a": [1, 0], ":-)": [1, 1], "c": [0, 1], "d": [0, 2]})
    text = "# a comment here\n: young, old, a, b\n#a :-) c d\n:city in a state\n:-) #a c d\n"
    _, sections = vectors.evaluate_word_analogies(write(text))
    assert [(section["section"], len(section["correct"])) for section in sections[:2]] == [
        ("young, old, a, b", 1),
        ("city in a state", 1),
    ]
