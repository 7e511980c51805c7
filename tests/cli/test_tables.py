"""Tables as people save them give the clean result, or a message that names the cause."""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import pytest

import gpueval as ge
from gpueval.cli import main

pytest.importorskip("duckdb")
pandas = pytest.importorskip("pandas")

CLEAN = """id,region,truth,old,new
007,NA,1,0.75,0.5
07,NA,0,0.25,0.125
7,Zürich,1,0.375,0.625
#8,Zürich,0,0.5,0.25
9,NA,1,0.875,0.75
10,Zürich,0,0.625,0.375
"""
FLAGS = "--task binary --truth truth --models old new --by region --groups id --n-resamples 30"


def each_line(change, text=CLEAN):
    return "".join(f"{change(number, line)}\n" for number, line in enumerate(text.splitlines()))


@pytest.fixture
def run(command):
    def on(content, flags="", name="t.csv", base=FLAGS):
        if content is not None:
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return command(f"report {name} {base} --json {flags}")

    return on


def rows(outcome):
    assert outcome.status == 0, outcome.err
    return json.loads(outcome.out)["rows"]


def test_ids_keep_their_zeros_and_a_region_may_be_called_na(run):
    frame = pandas.DataFrame([line.split(",") for line in CLEAN.splitlines()[1:]])
    models = {"old": frame[3].astype(float), "new": frame[4].astype(float)}
    options = {"task": "binary", "groups": frame[0], "n_resamples": 30}
    expected = ge.bootstrap(frame[2].astype(int), models, **options)["roc_auc"]
    found = rows(run(CLEAN))
    assert [row["low"] for row in found[:2]] == expected.low.tolist()
    assert {row["slice"]: row["n"] for row in found} == {None: 6, "NA": 3, "Zürich": 3}


SEMICOLONS = CLEAN.replace(",", ";")
SAVED = {
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows": CLEAN.replace("\n", "\r\n"),
    "index": each_line(lambda n, line: f"{n - 1 if n else ''},{line}"),
    "empty lines": "\n" + CLEAN.replace("\n9", "\n\n9") + "\n\n",
    "empty rows": ",,,,\n" + CLEAN.replace("\n9", "\n,, ,,\n9") + ",,,,\n",
    "capitals": each_line(lambda n, line: line if n else line.upper()),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": each_line(lambda _, line: '"' + line.replace(",", '","') + '"'),
    "float labels": CLEAN.replace(",1,", ",1.0,").replace(",0,", ",0.0,"),
    "true and false": CLEAN.replace(",1,", ",TRUE,").replace(",0,", ",False,"),
    "accents in two ways": CLEAN.replace("ü", "u\u0308", 1),
    "other columns": each_line(lambda n, line: f"{line},{'a' * (n % 2)},"),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_saved_form_gives_the_clean_result(form, run):
    assert rows(run(SAVED[form])) == rows(run(CLEAN))


@pytest.mark.parametrize("name", ["t.csv.gz", "t.parquet", "t.jsonl", "T.PARQUET"])
def test_other_formats(name, run):
    expected = rows(run(CLEAN))
    frame = pandas.read_csv("t.csv", keep_default_na=False)
    if "json" in name:
        frame.to_json(name, orient="records", lines=True)
    elif "gz" in name:
        Path(name).write_bytes(gzip.compress(CLEAN.encode()))
    else:
        frame.to_parquet(name)
    assert rows(run(None, name=name)) == expected


def test_float32_scores_meet_the_threshold_in_their_own_dtype(run):
    pandas.DataFrame({"y": [0, 1], "s": np.float32([0.3, 0.6])}).to_parquet("t.parquet")
    base = "--task binary --truth y --models s --metrics accuracy --threshold 0.3"
    assert rows(run(None, name="t.parquet", base=base))[0]["estimate"] == 1


@pytest.mark.parametrize("name", ["t[1].csv", "t*.csv", "it's.csv", "region=x/t.csv"])
def test_a_path_is_only_a_path(name, run):
    Path("t1.csv").write_text("another,table\n1,2\n")
    assert rows(run(CLEAN, name=name)) == rows(run(CLEAN))


@pytest.mark.parametrize("name", ["a.b", 'x");--', "#1", "*", "a=b", "o'clock"])
def test_a_column_name_is_only_a_name(name, run):
    table = CLEAN.replace("old", '"' + name.replace('"', '""') + '"')
    found = rows(run(table, base=FLAGS.replace("old", name)))
    assert found == [r | {"model": r["model"].replace("old", name)} for r in rows(run(CLEAN))]


@pytest.mark.parametrize(
    ("content", "cause", "option"),
    [
        ("Results\n\n" + CLEAN, "title", "--skip-rows 2"),
        ("Results,,,,\n" + CLEAN, "title", "--skip-rows 1"),
        (SEMICOLONS.replace(".", ","), "decimal comma", "--decimal ,"),
        (CLEAN.encode("latin-1"), "not UTF-8", "--encoding latin-1"),
        (CLEAN.encode("utf-16"), "not UTF-8", "--encoding utf-16"),
    ],
)
def test_what_the_reader_cannot_tell_is_settled_by_the_option_named(content, cause, option, run):
    message = run(content).refusal
    assert cause in message and option in message
    assert rows(run(content, option)) == rows(run(CLEAN))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("0.875", "n/a"), "row 5 of column 'old' is 'n/a'"),
        (CLEAN.replace("0.875", "NaN"), "row 5 of column 'old' is 'NaN'"),
        (CLEAN.replace("0.875", "87%"), "not percentages"),
        (CLEAN.replace("0.875", ""), "row 5 of column 'old' is empty"),
        (CLEAN.replace("9,NA", "9,"), "row 5 of column 'region' is empty"),
        (CLEAN.replace("9,NA,1", "9,NA,"), "row 5 of column 'truth' is empty"),
        (CLEAN.replace("9,NA,1", "9,NA,?"), "row 5 of column 'truth' is '?'"),
        (CLEAN.replace("9,NA,1", ",,,,\n9,NA,2"), "row 6 of column 'truth' is 2"),
        (CLEAN + "Total,,3,3.375,2.625\n", "row 7 of column 'id' is 'Total'"),
        (CLEAN + CLEAN, "row 7 of column 'truth' is 'truth'"),
        (each_line(lambda n, line: f"{line},note") + ",,,,,late\n", "row 7 of column"),
        (CLEAN + "Source: the registry\n", "Line 8 has 1, and the header has 5"),
        (CLEAN.replace("\n9", "\n  \n9"), "Line 6 has 1, and the header has 5. Delete that line"),
        (CLEAN.replace("\n", "\r\n", 2), "one kind of line end"),
        (CLEAN.replace("9,NA", "9,N,A"), "Line 6 has 6"),
        (CLEAN.replace("old", "olde"), "The nearest are 'olde'"),
        (each_line(lambda n, line: f"{line},{n or 'old'}"), "2 such columns"),
        (CLEAN.partition("\n")[0], "no rows"),
        ("", "is empty"),
        (None, "not a file"),
    ],
)
def test_a_bad_table_is_refused_with_the_place(content, message, run):
    assert message in run(content).refusal


LABELS = "--task multiclass --truth y --models guess --metrics accuracy"


def test_a_row_of_sums_is_no_class(run):
    table = "y,guess\n" + "1,2\n2,2\n" * 5 + "15,20\n"
    assert "row 11 of column 'y' is '15', the sum" in run(table, base=LABELS).refusal


def test_codes_that_are_one_number_are_not_merged_unasked(run):
    table = "y,guess\n250,250\n250.0,250\n7,7\n7,7\n"
    assert "is '250.0', and other rows have '250'" in run(table, base=LABELS).refusal
    assert rows(run(table, "--labels 7,250,250.0", base=LABELS))[0]["estimate"] == 0.75
    assert rows(run(table, "--labels 7,250", base=LABELS))[0]["estimate"] == 1


def test_a_repeated_header_is_no_class(run):
    assert "the header is repeated" in run("y,guess\ncat,dog\n" * 2, base=LABELS).refusal


def test_a_class_may_be_called_total(run):
    assert rows(run("y,guess\ntotal,total\ntax,total\ntotal,tax\n", base=LABELS))[0]["n"] == 3


def test_labels_that_differ_only_in_case_are_pointed_out(run):
    table = "y,guess\ncat,cat\ndog,dog\ncat,Cat\n"
    assert "'Cat' and 'cat' differ only in case" in run(table, base=LABELS).err
    message = run(table, "--pos-label cat", base=LABELS.replace("multiclass", "binary")).refusal
    assert "row 3 of column 'guess' is 'Cat'" in message and "only in case" in message


PERFECT = "{0},.8,.1,.1\n{1},.1,.8,.1\n{2},.1,.1,.8\n"


@pytest.mark.parametrize(
    ("classes", "header", "flags"),
    [
        ("0 1 2", "p0,p1,p2", ""),
        ("1 2 3", "P1,P2,P3", ""),
        ("1 10 2", "class1,class10,class2", ""),
        ("-1 0 1", "p-1,p0,p1", ""),
        ("cat dog fox", "cat_prob,dog_prob,fox_prob", ""),
        ("cat cow red-fox", "P_CAT,P_COW,P_RED.FOX", ""),
        ("cat dog fox", "p_cat,p_dog,p_fox", "--labels dog,cat,fox"),
    ],
)
def test_score_columns_are_matched_to_the_classes_that_they_name(classes, header, flags, run):
    table = f"y,{header}\n" + PERFECT.format(*classes.split())
    backwards = ",".join(header.split(",")[::-1])
    base = LABELS.replace("guess", f"backwards={backwards} forwards={header}")
    assert [row["estimate"] for row in rows(run(table, flags, base=base))] == [1, 1]


def test_headers_numbered_from_one_are_matched_with_a_note_unless_labels_are_stated(run):
    table, base = "y,V1,V2,V3\n1,.8,.1,.1\n2,.1,.8,.1\n", LABELS.replace("guess", "m=V1,V2,V3")
    outcome = run(table, base=base)
    assert rows(outcome)[0]["estimate"] == 1 and "'V1' is taken for class 1" in outcome.err
    assert rows(run(table, "--labels 0,1,2", base=base))[0]["estimate"] == 0
    assert rows(run("y,V1,V2,V3\n" + PERFECT.format(0, 1, 2), base=base))[0]["estimate"] == 1


GRADES = ["none", "mild", "moderate", "severe"]
TRUE, GUESSED = [0, 0, 1, 1, 2, 2, 3, 3], [0, 1, 1, 0, 3, 2, 3, 2]
KAPPA = "--task multiclass --truth y --metrics kappa_quadratic --n-resamples 20 --models"


def graded(names):
    scores = {f"p_{name}": np.equal(GUESSED, n) * 0.6 + 0.1 for n, name in enumerate(names)}
    frame = pandas.DataFrame(scores)
    for column, codes in (("y", TRUE), ("guess", GUESSED)):
        frame[column] = pandas.Categorical.from_codes(codes, names, ordered=True)
    return frame


@pytest.mark.parametrize("model", ["guess", "m=p_mild,p_moderate,p_none,p_severe"])
def test_an_ordered_categorical_orders_the_classes_and_the_slices(model, run):
    graded(GRADES).to_parquet("t.parquet", row_group_size=3)
    found = rows(run(None, "--by y", name="t.parquet", base=f"{KAPPA} {model}"))
    assert found[0]["estimate"] == pytest.approx(0.8)  # 1 - 0.5 / 2.5
    assert [row["slice"] for row in found[1:]] == GRADES


def test_the_order_in_which_columns_are_listed_is_not_taken_for_the_scale(run):
    table, base = graded(GRADES).to_csv(), f"{KAPPA} m=p_mild,p_moderate,p_none,p_severe"
    assert "Pass --labels A,B,... from lowest" in run(table, base=base).refusal
    stated = rows(run(table, f"--labels {','.join(GRADES)}", base=base))
    numbered = rows(run(graded([8, 9, 10, 11]).to_csv(), base=f"{KAPPA} m=p_10,p_11,p_8,p_9"))
    assert stated[0]["estimate"] == numbered[0]["estimate"] == pytest.approx(0.8)


TAGS = "--task multilabel --truth is_a,is_b --models m=p_b,p_a --metrics f1_macro"


def test_multi_label_columns_are_matched_by_name_and_a_word_may_be_ignored(run):
    table = "is_a,is_b,p_a,p_b\n1,0,.9,.1\n0,1,.2,.8\n1,NA,.9,.9\n"
    assert rows(run(table, "--ignore-index NA", base=TAGS))[0]["estimate"] == 1


@pytest.mark.parametrize("guesses", ["01", (0.25, 0.75)])
def test_numbers_are_no_guesses_at_words(guesses, run):
    message = run("y,guess\ncat,{}\ndog,{}\n".format(*guesses), base=LABELS).refusal
    assert "row 1 of column 'guess'" in message and "the classes are words" in message


def test_json_lines_with_mixed_kinds_many_keys_and_ids_like_dates(run):
    more = {"id": "10-11-12"} | {f"logit{n}": "" for n in range(300)}
    lines = [json.dumps({"y": "cat", "guess": guess} | more) for guess in ("cat", -1)]
    found = rows(run("\n".join(lines), "--by id", name="t.jsonl", base=LABELS))
    assert [(row["slice"], row["estimate"]) for row in found] == [(None, 0.5), ("10-11-12", 0.5)]


def test_nan_in_a_column_of_numbers_is_no_id(run):
    lines = '{"y": 1, "guess": 1, "id": 1.5}\n{"y": 0, "guess": 1, "id": NaN}\n'
    message = run(lines, "--groups id", name="t.jsonl", base=LABELS).refusal
    assert "row 2 of column 'id' is 'nan', a missing value" in message


@pytest.mark.parametrize(
    ("content", "flags", "message"),
    [
        ("y\tguess\n1\t0\t1\n2\t1\t1\n", "", "row.names = FALSE"),
        ('y,guess\n0,1\n1,"1\n0,0\n', "", "each quote is closed"),
        ("y,guess\n€,€\n".encode("cp1252"), "--encoding latin-1", "Save it as UTF-8"),
        ("y,guess\n-1,0\n1,1\n", "", "--num-classes or --labels."),
    ],
)
def test_a_refusal_names_a_way_out_that_the_command_has(content, flags, message, run):
    assert message in run(content, flags, base=LABELS).refusal


def test_an_option_that_one_model_cannot_use_is_pointed_out(run):
    outcome = run("y,guess\n0,1\n1,1\n", "--by y --summary worst", base=LABELS)
    assert "one model cannot be compared: --summary." in outcome.err


def test_a_model_with_labels_does_not_cost_the_others_their_curves(run):
    pytest.importorskip("matplotlib")
    base = "--task binary --truth y --models s guess --n-resamples 20 --html t.html"
    assert rows(run("y,s,guess\n0,.2,0\n1,.7,1\n0,.6,0\n1,.4,1\n", base=base))
    assert Path("t.html").read_text().count("without the models that give labels.<") == 3


@pytest.mark.parametrize("typed", ["cat.", "\uff43at"])
def test_labels_that_look_alike_are_pointed_out(typed, run):
    assert "counted apart" in run(f"y,guess\ncat,cat\ncat,{typed}\n", base=LABELS).err


def test_a_letter_that_the_output_lacks_is_escaped(tmp_path, monkeypatch):
    (table := tmp_path / "t.csv").write_text(CLEAN, encoding="utf-8")
    monkeypatch.setattr("sys.stdout", io.TextIOWrapper(output := io.BytesIO(), "ascii"))
    assert main(["report", str(table), *FLAGS.split()]) == 0
    assert rb"Z\xfcrich" in output.getvalue()
