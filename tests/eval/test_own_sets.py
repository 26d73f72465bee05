import pytest
from builders import keyed

from w2vbench.cli.eval import main
from w2vbench.scoring.analogy_files import read_analogies, read_relations
from w2vbench.scoring.pair_files import read_pairs

PAIRS = [("cat", "dog", 7.5), ("sun", "moon", 6), ("car", "bus", 8.25), ("tea", "café", 5)]
QUESTIONS = [("he", "she", "king", "queen"), ("#a", "#b", "a", "b"), (":-)", ":-(", "up", "down")]
QUESTIONS += [("man", "woman", "boy", "girl")]


def table(header, row, items=PAIRS):
    return "\n".join([header, *(row.format(*item) for item in items)])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("pos1;pos2;word1;word2;score", "n;n;{};{};{}"),
        ("score;mot2;mot1", "{2};{1};{0}"),
        ("w1;w2;score;note;author", "{0};{1};{2};on {0};by {1}"),
        ("gold\tsystem\tscore", "{}\t{}\t{}"),
        ("Word 1 Word 2 Human (mean)", "{} {} {}"),
        ("WordSim 353 test set", "{} {} {}"),
    ],
)
def test_the_words_of_pairs_are_found(write, header, row):
    assert read_pairs(write(table(header, row))) == PAIRS


def test_numbered_raters_are_not_taken_for_words(write):
    path = write(table("Wort;Partner;Note 1;Note 2;Score", "{};{};3;4;{}"))
    with pytest.raises(ValueError, match=r"line 1: .*`columns`"):
        read_pairs(path)
    assert read_pairs(path, columns=["Wort", "Partner", "Score"]) == PAIRS


def test_numbered_tags_are_not_taken_for_questions(write):
    text = table("pos1,pos2,pos3,pos4,word1,word2,word3,word4", "n,n,n,n,{},{},{},{}", QUESTIONS)
    assert read_analogies(write(text)) == [("all", QUESTIONS)]


def test_a_question_with_a_fifth_column_may_start_with_a_mark(write):
    text = table("w1,w2,w3,w4,type\n# a comment", "{},{},{},{},mixed", QUESTIONS)
    assert read_analogies(write(text)) == [("mixed", QUESTIONS)]


def test_sections_of_a_sheet_that_starts_in_its_second_column(write):
    text = table(",: mixed,,,", ",{},{},{},{}", QUESTIONS)
    assert read_analogies(write(text)) == [("mixed", QUESTIONS)]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_sets_may_have_another_encoding_than_the_vectors(random, write, tmp_path, capsys, encoding):
    vectors = keyed({word: random.normal(size=4) for pair in PAIRS for word in pair[:2]})
    vectors.save_word2vec_format(tmp_path / "v.vec")
    pairs = write(table("", "{};{};{}").encode(encoding))
    command = [str(tmp_path / "v.vec"), "--sets", "none", "--pairs", str(pairs)]
    assert main(command) == 1
    assert "--sets-encoding" in capsys.readouterr().err
    assert main([*command, "--sets-encoding", encoding]) == 0
    assert " 4/4 " in capsys.readouterr().out


def test_an_endless_tolerance_is_refused(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["v.vec", "--offline", "--save-baseline", str(tmp_path / "b"), "--tolerance", "inf"])
    assert "finite" in capsys.readouterr().err


@pytest.mark.parametrize("header", ["0,1,2", "V1,V2,V3", "Wort A,Wort B,Note"])
def test_headers_of_pairs_that_programs_and_people_write(write, header):
    body = "cat,dog,7\nsun,moon,4.5\ncup,mug,9\n"
    assert read_pairs(write(f"{header}\n{body}", "header.csv")) == read_pairs(write(body))


@pytest.mark.parametrize(
    "header",
    ["0,1,2,3", "a,a*,b,b*", "Wort A,Wort B,Wort C,Wort D", "palabra1,palabra2,palabra3,respuesta"],
)
def test_headers_of_analogies_that_programs_and_people_write(write, header):
    body = "cat,kitten,dog,puppy\nman,king,woman,queen\n"
    assert read_analogies(write(f"{header}\n{body}", "header.csv")) == read_analogies(write(body))


def test_items_that_are_numbers_keep_their_first_row(write):
    assert read_pairs(write("0,1,2\n0,2,5\n1,2,3\n"))[0] == ("0", "1", 2)


def test_a_plain_file_reads_as_it_does_with_a_comment(write):
    text = ":  young ones \ncat kitten  dog puppy\n\n: rank\n man king woman queen\n: rank\na b c d"
    plain = read_analogies(write(text))
    assert [section.name for section in plain] == ["young ones", "rank", "rank"]
    assert plain == read_analogies(write(f"# note\n{text}", "commented.txt"))


@pytest.mark.parametrize("separator", [" ", "\t", ";"])
@pytest.mark.parametrize("headed", [(0,), (1,), (0, 1)])
def test_a_header_below_a_section(write, separator, headed):
    sections = [("young", [("cat", "kitten", "dog", "puppy")]), ("rank", QUESTIONS[::3])]
    lines = []
    for number, (name, questions) in enumerate(sections):
        header = [("word1", "word2", "word3", "word4")] * (number in headed)
        lines += [f": {name}", *map(separator.join, header + questions)]
    assert read_analogies(write("\n".join(lines))) == sections


RELATION = [("left", ("right",)), ("source", ("sink", "target"))]
RELATION += [(f"in{letter}", (f"out{letter}",)) for letter in "abcdefghijklmnopqrs"]
RELATION_TEXT = "".join(f"{word}\t{'/'.join(answers)}\n" for word, answers in RELATION)


@pytest.mark.parametrize(
    "top",
    [
        "",
        "word\tanswers\n",
        "w1\tw2\n",
        "0\t1\n",
        "my own pairs\n",
    ],
)
def test_a_header_of_a_relation(write, top):
    path = write(top + RELATION_TEXT, "L1 [near - far].txt")
    assert read_relations([path])[0].pairs == RELATION


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n", "no pairs"),
        ("puppy\tdog\nkitten/kitty\tcat\ncub/whelp\tlion\n", "line 2: a word must come before"),
        ("my pairs\ncat\tkitten\ndog\tpuppy\n", "line 1: .*another separator.*skip_rows=1"),
        ("cat\ndog\tpuppy\n", "line 1: a word and its answers"),
    ],
)
def test_damaged_relations_are_named(write, text, cause):
    with pytest.raises(ValueError, match=rf"file\.txt.*{cause}"):
        read_relations([write(text)])


def test_a_line_that_reads_as_data_is_data(write):
    assert read_pairs(write(table("Mars Venus 2020", "{} {} {}")))[0] == ("Mars", "Venus", 2020)
    hashtags = [("#rain", "storm", 8), ("#", "pound", 9), ("sun", "#sun", 7)]
    assert (
        read_pairs(write(table("# a\tcomment\t3\n#so is this one", "{}\t{}\t{}", hashtags)))
        == hashtags
    )
    path = write("near\tfar\n" + RELATION_TEXT, "L1 [near - far].txt")
    assert read_relations([path])[0].pairs == [("near", ("far",)), *RELATION]


def test_skipped_lines_are_reported(write, caplog):
    assert read_pairs(write(table("My pairs\nleft\tright\thigh", "{}\t{}\t{}"))) == PAIRS
    assert "line 1 is taken for a title" in caplog.text
    assert "line 2 is taken for a header" in caplog.text


def test_a_model_with_none_of_the_words_is_shown_by_its_keys(write, capsys):
    vectors, pairs = write("/c/en/cat 1 0.5\n/c/en/dog 0.5 1\n", "v.txt"), table("", "{};{};{}")
    assert main([str(vectors), "--sets", "none", "--pairs", str(write(pairs))]) == 0
    assert "in v.txt, whose keys are such as '/c/en/cat', '/c/en/dog'." in capsys.readouterr().out


@pytest.mark.parametrize("header", ["d,a,b,c", "answer,first,second,third"])
def test_a_header_of_letters_or_ordinals_orders_the_words(write, header):
    found = read_analogies(write(f"{header}\nqueen,man,king,woman\n"))
    assert found == [("all", [("man", "king", "woman", "queen")])]


@pytest.mark.parametrize("line", ["ps1 ps2 xbox1 xbox2", "vitamin_a vitamin_b carrot yeast"])
@pytest.mark.parametrize("top", ["", ": one\n", ": one\nhe she man woman\n: two\n"])
def test_a_question_with_numbered_words_is_no_header(write, top, line):
    last = read_analogies(write(f"{top}{line}\ncat kitten dog puppy\n"))[-1]
    assert last.questions[0] == tuple(line.split())


def test_semicolons_in_the_texts_of_a_csv(write):
    pairs = read_pairs(write('"x; y","z; w",2\nv; w,u; t,3\n'))
    assert pairs == [("x; y", "z; w", 2), ("v; w", "u; t", 3)]
