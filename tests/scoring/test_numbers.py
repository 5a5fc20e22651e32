from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.scoring.test_scorers import score
from tests.support.traces import trace_of


def verdict(answer, expected, kind="expected", **options):
    return score(kind, trace_of(answer=answer), options, expected=expected).passed


@pytest.mark.parametrize(
    ("answer", "value", "misreading"),
    [
        ("It is –5.", "-5", "5"),
        ("It is -$5", "-5", "5"),
        ("It is $-5", "-5", "5"),
        ("温度是-5度", "-5", "5"),
        ("Result:\n- 5", "5", "-5"),
        ("It is—5", "5", "-5"),
        ("3,5 km", "3.5", "5"),
        ("0,125", "0.125", "125"),
        ("3,500 seats", "3500", "3.5"),
        ("3.142", "3.142", "3142"),
        ("1.234,56 €", "1234.56", "56"),
        ("1.234.567", "1234567", "567"),
        ("1 234,5", "1234.5", "234.5"),
        ("7 250 euros", "7250", "250"),
        ("1'234.50", "1234.5", "234.5"),
        ("₹12,34,567", "1234567", "567"),
        ("Rs.500", "500", "0.5"),
        ("USD100", "100", "0"),
        ("1, 3, 5", "5", "3.5"),
        ("1,3,5", "5", "3.5"),
        ("1.5,2.5", "2.5", "5"),
        ("In 2020 100 came", "100", "2020100"),
        ("It is .5", "0.5", "5"),
        ("Well...5", "5", "0.5"),
        ("3/4", "0.75", "4"),
        ("-3 / 4", "-0.75", "4"),
        ("2 1/2 cups", "2.5", "0.5"),
        ("2½ cups", "2.5", "10.5"),
        ("-½", "-0.5", "2"),
        ("0.5", "1/2", "1/5"),
        ("1/2, as a coin has 2 sides", "1/2", "1/3"),
        ("1/2 × 1/2 = 1/4", "1/4", "1/2"),
        ("on 3/4/2024", "2024", "3/4"),
        ("on 2024-03-15", "15", "-15"),
        ("12/3 = 4", "4", "3"),
        ("$5/hour", "5", "1"),
        ("25%", "25", "2.5"),
        ("25.0 percent", "25%", "5%"),
        ("15% (up from 10%)", "15%", "5%"),
        ("7% over 5 years", "7%", "5%"),
        ("1.5 million", "1500000", "5"),
        ("1,500,000", "1.5 million", "1.5"),
        ("1.2e3", "1200", "3"),
        ("1.2 × 10^3", "1200", "3"),
        ("1.2×10⁻³", "0.0012", "3"),
        ("2^10", "1024", "10"),
        (r"$1.2 \times 10^{-3}$", "0.0012", "-3"),
        (r"$\boxed{7{,}250}$", "7250", "250"),
        (r"\(7\,250\)", "7250", "250"),
        (r"\$7,\!250", "7250", "250"),
        (r"\boxed{-\dfrac{3}{4}}", "-0.75", "4"),
        (r"\frac{-3}{4}", "-0.75", "0.75"),
        (r"2\frac12", "2.5", "12"),
        ("0.75", r"\frac{3}{4}", "4"),
        (r"\boxed{12 \text{ cm}^2} after 3 steps", "12", "3"),
        (r"\boxed{x = 45^\circ}", "45", "0"),
        ("12 m^2", "12", "2"),
        ("12 m² of CO2", "12", "2"),
        ("12 m s^{-1}", "12", "-1"),
        ("It is 42 [1].", "42", "1"),
        ("It is 42.[^1]\n\n[^1]: Census of 2020", "42", "2020"),
        ("Of the 3, it is [5]", "5", "3"),
        ("٣٫٥", "3.5", "5"),
        ("１，２００円", "1200", "200"),
        ("४२", "42", "2"),
        ("It is -**5**", "-5", "5"),
        ("It is __42__", "42", "2"),
    ],
)
def test_a_number_is_read_whole(answer, value, misreading):
    assert (verdict(answer, value), verdict(answer, misreading)) == (True, False)
    assert verdict(answer, misreading, "numeric") is False


@pytest.mark.parametrize(
    ("answer", "last", "misreading"),
    [
        ("pages 3–5", "5", "-5"),
        ("5%-10%", "10", "-10"),
        ("$5-$10", "10", "-10"),
        ("12\n345", "345", "12345"),
        ("2*3*4", "4", "234"),
        ("2**3 + 4**5", "5", "45"),
        ("The total is $42 for 3 items.", "3", "42"),
        ("4, or five", "4", "5"),
    ],
)
def test_numeric_takes_the_last_number_even_if_it_is_no_answer(answer, last, misreading):
    assert [verdict(answer, one, "numeric") for one in (last, misreading)] == [True, False]
    assert verdict(answer, last) is False


@pytest.mark.parametrize(
    ("answer", "part"),
    [
        (r"\boxed{\sqrt{2}}", "2"),
        (r"$\frac{\pi}{2}$", "2"),
        (r"2\pi", "2"),
        ("version 1.2.3", "3"),
        ("at 10:30", "30"),
        ("1/0", "0"),
        ("9" * 5000, "9"),
    ],
)
def test_a_part_of_something_else_is_not_the_number(answer, part):
    assert verdict(answer, part) is False


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("Es kostet 1.234 €", "1234"),
        ("Erst 2,5 kg, dann 1,250 kg", "1.25"),
        ("100 200 300", "300"),
        ("the point (3,5)", "5"),
        ("25%", "0.25"),
        ("0.25", "25%"),
        ("It is 42²", "42"),
    ],
)
def test_a_reading_in_doubt_is_a_near_miss(answer, expected):
    assert verdict(answer, expected, "numeric") is None
    near_miss = score("expected", trace_of(answer=answer), expected=["77", expected])
    assert near_miss.passed is False and near_miss.reason.startswith("a near miss")
    assert verdict(answer, "77") is False


@pytest.mark.parametrize(
    ("answer", "expected", "passed"),
    [
        ("2.5 kg", "5 kg", False),
        ("2,5 kg", "5 kg", False),
        ("1/5 kg", "5 kg", False),
        ("1,500 kg", "500 kg", False),
        ("5 m^2", "5 m", False),
        ("5-18°C", "-18°C", False),
        ("Python 3.11", "python 3", False),
        ("Python 3.10", "python 3.1", False),
        ("v1.2.3", "v1.2", False),
        ("I use Python 3.", "python 3", True),
        ("It costs $5.00", "costs $5", True),
        ("Done.5 kg", "5 kg", True),
        ("Box 1\n500 kg", "500 kg", True),
        ("5.0kg", "5 kg", True),
        ("−18 °C", "-18°C", True),
        ("12 m²", "12 m2", True),
        (r"$\boxed{5\,\text{kg}}$", "5 kg", True),
        ("on 2024-03-15.", "2024-03-15", True),
        ("at 10:30 am", "10:30", True),
        ("Call 555 123 456 before 5", "555 123 456", True),
        ("**8** layers", "8 layers", True),
        ("1**8** layers", "8 layers", False),
        ("**2.5** kg", "5 kg", False),
        ("2.**5 kg**", "5 kg", False),
        ("-**5°C**", "5°C", False),
        ("*New* _York_", "New York", True),
        ("***New** York*", "New York", True),
        ("run `git` push", "git push", True),
        ("**__init__** method", "__init__ method", True),
        ("init", "__init__", False),
        ("x*y*z", "xyz", False),
        ("a_b_c", "abc", False),
    ],
)
def test_text_is_found_through_emphasis_and_not_inside_a_number(answer, expected, passed):
    assert verdict(answer, expected) is passed


@pytest.mark.parametrize(
    ("answer", "part", "passed"),
    [
        ("711", "11", False),
        ("2.5 kg", "5 kg", False),
        ("**8** layers", "8 layer", True),
        ("order A12b", "12", True),
        ("on 3/4/2024", "2024", True),
        ("1,000", ",", True),
    ],
)
def test_contains_looks_inside_words_and_not_inside_numbers(answer, part, passed):
    assert verdict(answer, part, "contains") is passed


amounts = st.decimals(-(10**10), 10**10, places=2).filter(bool)
styles = st.sampled_from(
    [("", "."), (",", "."), (".", ","), (" ", ","), ("\u202f", "."), ("'", "."), ("{,}", ".")]
)
frames = st.sampled_from(["{}", "Of 3, it is {}.", "**{}**", r"$\boxed{{{}}}$", "Sum:\n- {}"])


def written(amount, style):
    return f"{amount:,}".translate({ord(","): style[0], ord("."): style[1]})


@settings(max_examples=30)
@given(amounts, amounts, styles, frames)
def test_a_number_equals_itself_alone_however_it_is_written(amount, other, style, frame):
    answer = frame.format(written(amount, style))
    assert verdict(answer, str(amount)) is True
    assert verdict(answer, str(other)) is (other == amount)
    assert verdict(answer, str(amount + Decimal("0.5")), "numeric", tolerance=0.5) is True


@settings(max_examples=30)
@given(amounts, styles, frames, st.sampled_from(["kg", "°C", "km/h"]))
def test_a_quantity_is_found_and_no_tail_of_it(amount, style, frame, unit):
    answer = frame.format(f"{written(amount, style)} {unit}")
    assert verdict(answer, f"{amount} {unit}") is True
    for tail in (str(amount)[start:] for start in range(1, len(str(amount)))):
        if Decimal(tail) != amount:
            assert verdict(answer, f"{tail} {unit}") is False


@settings(max_examples=30)
@given(st.integers(1, 999), st.integers(2, 999), st.sampled_from(["{}/{}", r"\frac{{{}}}{{{}}}"]))
def test_a_fraction_is_its_value(above, below, form):
    answer, value = form.format(above, below), Fraction(above, below)
    assert verdict(answer, str(value)) is True
    assert verdict(answer, str(below)) is (value == below)


@settings(max_examples=30)
@given(st.lists(st.sampled_from([*"0019.,/ -^e×%$*_{}()½²٣\n", "10", r"\frac", r"\boxed{"])))
def test_any_text_gets_a_score(pieces):
    text = "".join(pieces)
    for kind in ("expected", "numeric", "contains"):
        assert score(kind, trace_of(answer=text), expected=["7 kg", "7", text]).reason
