"""The default check on look-alikes: what holds, what is a near miss, and what fails."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evals import Task
from evals.scoring.expected.rules import check_answer
from evals.scoring.outcome import Fit


def fit(expected, answer, question="What is it?"):
    task = Task(input=question, expected=expected)
    return check_answer(task, answer, task.answers).fit


def cases(table):
    """Read lines of `expected | answer`, with the question as a third part if it matters."""
    rows = [line.strip().split(" | ") for line in table.strip().splitlines() if line.strip()]
    return [pytest.param([p.replace("¶", "\n") for p in row], id=" | ".join(row)) for row in rows]


HOLDS = r"""
    six years | Senators serve six-year terms.
    30 | There is a thirty-day window.
    25 | A twenty-five-year lease.
    2560 BC | It was built in 2560 B.C.E.
    AD 79 | In 79 CE.
    free | It will be free. | Is there a fee if I cancel?
    shipped | It was shipped yesterday. | Is it shipped?
    shipped | It was shipped on Monday, but is now at the depot.
    1889 | It was built in 1889, but it was not opened until 1890.
    Canberra | Although Sydney is larger, the capital is Canberra. | What is the capital?
    Sucre | The capital is Sucre, but the seat is La Paz. | What is the capital and seat?
    30 days | You have thirty (30) days.
    fourth season | It happens in season 4.
    season two | It happens in the second season.
    Gulfstream Park, Florida | It was at Gulfstream Park in Florida.
    22 December 1135 | He reigned from 22 December 1135 to 25 October 1154.
    1 May 2020 – 3 June 2020 | From May 1, 2020 to June 3, 2020.
    shipped | Do not worry: it has shipped.
    shipped | No problem, your order has shipped!
    shipped | Don't worry it has shipped.
    shipped | It was not cancelled but shipped.
    shipped | It has not only shipped, it has arrived.
    shipped | Yes, it shipped, thanks.
    shipped | It has shipped. Would you like the tracking number?
    shipped | It has shipped, but it has not arrived yet.
    shipped | It has shipped, so let me know if you need a refund or an exchange.
    shipped | {"status": "shipped", "late": false}
    not shipped | It hasn't been shipped.
    not shipped | Your order has not yet shipped.
    cancelled | It was canceled.
    refund approved | Your refund has been approved.
    Paris | It is Paris, not Lyon.
    Paris | Not Lyon. Paris.
    Paris | I think it's Paris.
    Paris | Lyon. Wait, no: Paris.
    Paris | Many people think it is Lyon, but it is Paris.
    Paris | Lyon is large, but the answer is Paris.
    Paris | There is no doubt that it is Paris.
    Paris | Paris's mayor lives there.
    Peru | The one country that has not signed is Peru.
    Peru | Peru has not signed. | Which country has not signed?
    Mumbai | It is also known as Bombay or Mumbai.
    Carousel | "If I Loved You" is from Carousel.
    the Beatles | Beatles
    The Who | It was the Who.
    apple | They are apples.
    cities | A city.
    Spider-Man | Spiderman
    USA | the U.S.A.
    J.K. Rowling | It is by J. K. Rowling.
    J. K. Rowling | JK Rowling
    Perry, Matthew | Matthew Perry played him.
    Mao Zedong | Zedong Mao
    James Braddock | He beat James J. Braddock in 1937.
    Edwin Aldrin | Edwin "Buzz" Aldrin
    Sir Isaac Newton | Isaac Newton
    Otto Hahn | The prize went to Otto Hahn1.
    São Paulo | It is Sao Paulo.
    University of Oxford | Oxford University
    DNA structure | They found the structure of DNA.
    World War II | World War Two
    Simon & Garfunkel | Simon and Garfunkel
    Mercury (planet) | It is Mercury.
    Prince Philip or Duke of Edinburgh | The Duke of Edinburgh
    in 1998 | It came out in June 1998.
    red, green and blue | Blue, red, and green.
    Brazil, Chile, Peru | They are:¶1. Peru¶2. Brazil¶3. Chile
    1973, 1974, 1977 | It won in 1973, 1974 and 1977.
    Ann and Bob | Bob (the elder) and Ann
    2026-03-03 | It ships on March 3rd, 2026.
    2026-03-03 | on the 3rd of March 2026
    March 3, 2026 | 2026-03-03T10:00:00
    March 25, 2026 | 25/03/2026
    March 25, 2026 | 3/25/2026
    3 September 2026 | Sept. 3, 2026
    March 2026 | on March 3, 2026
    July 4 | on the fourth of July
    2026-03-03 | Es kommt am 3. März 2026 an und ist bezahlt.
    2026-03-03 | Llega el 3 de marzo de 2026. | ¿Cuándo llega el pedido?
    2026-03-03 | 2026年3月3日に届きます。
    2026-03-03 | Заказ придёт 3 марта 2026 года.
    1914–1918 | It lasted from 1914 to 1918.
    1914 to 1918 | 1914–18
    10-12 days | between ten and twelve days
    3 pm | at 3:00 p.m.
    15:30 | at 3:30 PM
    3:30 pm | at 15:30
    twelfth century | the 12th century
    1960s | in the 1960s
    yes | My answer is yes.
    no | No, there is no fee.
    no | No you cannot.
    yes | No problem! Yes, you can.
    true | The statement is true.
    yes | Ja, das ist möglich und es ist frei.
    5 | There are five free seats.
    five | 5
    1 | There is one seat.
    0 | Zero.
    121 | one hundred and twenty-one
    2500000 | about two million five hundred thousand
    2.5 | two and a half
    2/3 | two thirds
    -5 | minus five
    1984 | nineteen eighty-four
    21 | Es sind einundzwanzig Plätze und sie sind frei.
    80 | Il y a quatre-vingts places dans le bus.
    5 | Hay cinco asientos en el tren.
    5 kg | It weighs five kilograms.
    5.97 m | He cleared 5.97 metres.
    20°C | 20 degrees Celsius
    £50m | £50 million
    5 dollars | It costs $5.
    9 years | 9 | For how many years?
    42 | The total is $42 for 3 items.
    42 | For 3 items, the total is $42.
    42 | Your 3 items cost $42. | What is the total?
    3 | The total is $42 for 3 items. | How many items are there?
    42 | Subtotal: $40¶Tax: $2¶Total: $42¶It arrives in 3 days. | What is the total?
    42 | It is 42, not 41.
    42 | It is not 41 but 42.
    42 | 41. Sorry, I meant 42.
    42 | 42¶¶Six rows of 7 were counted twice.
    42 | The answer is 42, since there are 6 rows of 7.
    42 | 6 × 7 = 42 jars. That would fill 3 shelves. | How many jars?
    42 | There are 42 (up from 40).
    38 | The price fell from $42 to $38.
    38 | It was $42, but now it is $38.
    8 | Tom had 12 apples. He ate 4. He has 8 apples.
    56 | She reigned for 56 years, from 1216 to 1272.
    8 | The show has 8 seasons. It began in 2005 and has 170 episodes. | How many seasons has it?
    13 | Season 2 has 13 episodes. The first had 10 episodes. | How many episodes in season 2?
    1977 | It came out on May 25, 1977, and won 6 Oscars in 1978. | When did it come out?
    1900 | It was founded in 1850 and renamed in 1900. | When was it renamed?
    4 | The heart has four chambers: two atria and two ventricles. | How many chambers has it?
    11 | One of the rules is that a team has 11 players.
    18 | You must be at least 18. | How old do you have to be?
    212 °F | It boils at 100°C or 212°F.
    291 episodes | 291
    4 | It happens in season 4, episode 3. | In which season is it?
    30 | 15% of 200 is 30.
    Ghent | It is Ghent (or Gent).
    brown coal | Lignite, or brown coal, is soft.
    41 | The answer is 42. Wait, no, it is 41.
    Lyon | The answer is Paris. Sorry, I meant Lyon.
    3 | You have 3 items, and the total is $42. | How many items have I?
    2nd | He came second.
    St. Louis | Saint Louis
    colour | color
    Tom Brady | No player has won more than Tom Brady.
    Tom Brady | The answer is not simple. Tom Brady has won seven.
    Who Goes There? | The story is Who Goes There?
    negative | Not positive: negative. | Is it positive or negative?
    \frac{\sqrt{3}}{2} | $\boxed{\dfrac{\sqrt3}{2}}$
    \frac{\sqrt{2}}{2} | So it is $\frac{1}{\sqrt{2}}$.
    2\sqrt{2} | $x = \sqrt{8}$
    x^2+2x+1 | $\boxed{1 + 2x + x^2}$
    \frac{\pi}{4} | It is π/4.
    \left( 5, \frac{\pi}{4} \right) | $\boxed{(5, \frac{\pi}{4})}$
    90^\circ | 90 degrees
    \text{Evelyn} | It is Evelyn.
    len(x) | Call `len(x)` for that.
    C++ | I like C++.
    bob@example.com | Write to bob@example.com.
    ORD-123 | It is order ORD-123.
    👍 | 👍
    부산 | 부산입니다.
    부산 | 창고는 부산에 있습니다.
    北京 | 首都是北京。
    東京 | 首都は東京です。
    Москва | Склад находится в Москве.
    Ankara | Başkent Ankara'dır.
    Warszawa | Magazyn jest w Warszawie.
    aprobado | La solicitud fue aprobada.
    versandt | Die Bestellung ist nicht storniert, sondern versandt.
    कम | बिक्री कम रही।
"""

NEAR_MISSES = r"""
    United States | the U.S.
    Liverpool | Real Madrid won, beating Liverpool 3-1. | Who won the cup?
    Paris | Paris is often thought to be it, but actually it is Lyon.
    Sydney | Sydney is commonly mistaken for the capital, which is Canberra.
    Sydney | Sydney is the largest city, but the capital is Canberra. | What is the capital?
    Sydney | Although Sydney is larger, the capital is Canberra. | What is the capital?
    open | The shop is closed. It was open yesterday. | Is the shop open?
    available | It will be available next week. | Is it available?
    in stock | It'll be back in stock next week.
    shipped | It was cancelled before it shipped.
    shipped | We will write after it has shipped.
    shipped | It is pending. Orders are usually shipped within two days.
    approved | Your refund was initially approved but later denied.
    b-wins | *b* a-wins
    Ada Lovelace | Lovelace
    John Adams | John Quincy Adams
    George W. Bush | George H. W. Bush
    Fred Truman | Fred Trueman
    York | New York
    Henry V | Henry 8
    10 am | 10 pm
    president | She was vice president.
    USA | the United States
    refund approved | Your refund was denied. The exchange was approved.
    refund approved | The refund was denied and the exchange approved.
    refund approved | Your refund is pending approval.
    dog bites man | man bites dog
    London to Paris | Paris to London
    shipped | It is shipping soon.
    shipped | It will be shipped tomorrow.
    shipped | It might have shipped.
    shipped | Once it has shipped, you get an email.
    shipped | I will tell you when it has shipped.
    shipped | Let me check whether it has shipped.
    shipped | Order 1 has shipped, but order 2 has not shipped.
    Paris | Paris or Lyon.
    Paris | Lyon/Paris
    Paris | Is it Paris?
    Paris | Maybe Paris. Maybe Lyon.
    Paris | Lyon, Paris, Nice
    Paris | The candidates are Lyon, Paris and Nice.
    Paris | Paris is not the capital.
    Paris | Paris is large. The answer is Lyon.
    Paris | Lyon is larger than Paris. | Which is larger, Paris or Lyon?
    Sydney | Many people think it is Sydney, but it is Canberra.
    Paris (Texas) | Paris, France
    Truth or Dare | Truth
    in stock | It is out of stock.
    red, green and blue | red and green
    red, green, blue | red, green, blue and yellow
    Brazil, Chile and Peru | Bolivia, Brazil, Chile and Peru
    ant, bee, cat | cat, bee, ant | Sort these words.
    1, 2, 3 | 3, 2, 1
    March 3, 2026 | in 2026
    2026-03-04 | 3/4/2026
    yes | Yes and no.
    no | There is no charge.
    5 | between 3 and 5
    42 | more than 42
    42 | 41 or 42
    42 | 42 (or 41)
    42 | 41, 42 and 43 were drawn.
    3 | The total is $42 for 3 items.
    5 kg | 5 lb
    5 km | 5 km/h
    0.25 | 25%
    42 | 42 thousand
    2 | It has four chambers: two upper chambers and two lower. | How many chambers has it?
    12 | Half of 12 is 6.
    shipped | It should have shipped, but it is still pending.
    shipped | I am unable to verify that it shipped.
    approved | It was approved at first, but later denied.
    Paris | Paris was my first guess, but the capital is Lyon.
    Paris | It could be one of these:¶- Lyon¶- Paris¶- Nice
    Bob | Bob's brother Jim
    New York | York, New Hampshire
    3 March 2026 | before 3 March 2026
    negative | It is positive, with few negative words. | Is it positive or negative?
    3.14159 | about 3.14
    aprobado | La solicitud se aprobará en el día.
"""

FAILS = r"""
    shipped | Your order has not shipped.
    shipped | It hasn’t been shipped yet.
    shipped | It has **not** shipped.
    shipped | It never shipped.
    shipped | It has yet to be shipped.
    shipped | I don't think that it has shipped.
    shipped | There is no record that it was shipped.
    shipped | I can't confirm it has shipped.
    shipped | Shipped: no
    shipped | {"shipped": false}
    shipped | It is either pending, shipped or cancelled.
    shipped | Your order hasn't, as far as I can see, shipped.
    shipped | Nothing has shipped.
    shipped | None of your items have shipped.
    Paris | Paris (or maybe Lyon)
    Paris | Anywhere but Paris.
    Paris | Paris can be ruled out.
    Berlin | Berlin ist falsch.
    Madrid | No es Madrid.
    Paris | Ce n'est pas Paris.
    available | It is no longer available.
    refundable | It is non-refundable.
    refund approved | No refund was approved.
    Paris | Neither Paris nor Lyon.
    Paris | Lyon rather than Paris.
    Paris | Paris is wrong.
    Paris | It could be Lyon or Paris.
    Paris | Paris. Wait, no, it is Lyon.
    Paris | It's Paris. Actually, it's Lyon.
    Paris | \boxed{Lyon}, though Paris came close
    A minor | B minor
    2026-03-03 | March 30, 2026
    2026-03-03 | It is not March 3, 2026.
    1:00 | 11:00
    ORD-123 | ORD-123-4
    bob@example.com | jim.bob@example.com
    yes | No, I would not say yes.
    no | Yes, and there is no extra charge.
    yes | I cannot say yes or no.
    true | That is not true.
    42 | It is not 42.
    42 | Either 41 or 42.
    42 | 42. Wait, no, 41.
    42 | The items come to $42, so after the discount you owe $38.
    42 | 6 × 7 = 42, and 42 + 3 = 45
    42 | 42 - 4 = 38
    42 | 42 / 6 is what we need.
    20 | #### 9¶¶They bake for 20 minutes.
    5 | twenty-five
    100 | two hundred
    1 | No one knows.
    1 | It is one of the best.
    2 | Wait a second.
    $42 | €42
    5 kg | It starts at 5 kg, so after drying it is 3.
    1500 | It is 1500 before tax, so you pay 1650. | What do I pay?
    5 kg | 5 + 2 = 7 kg
    5 kg | It weighed 5 kg, so after drying it weighs 3 kg.
    37 | $\boxed{\pm 37}$
    7 | $\boxed{\sqrt{2} + 7}$
    \sqrt{5} | $\boxed{1 + \sqrt{5}}$
    \sqrt{5} | It is $2\sqrt{5}$.
    \frac{\sqrt{2}}{2} | It is not $\frac{1}{\sqrt{2}}$.
    \left( 2, 5 \right] | $\boxed{[2, 5)}$
    (2, 5) | $\boxed{(5, 2)}$
    x^2+2x+1 | $(x+1)^2$ | Expand (x+1)^2.
    x^2 | $\boxed{x^2 + 1}$
    x+1 | $\boxed{y+1}$
    a[1] | a[2]
    versandt | Die Bestellung wurde noch nicht versandt.
    expédiée | La commande n'a pas été expédiée.
    enviado | El pedido no ha sido enviado.
    spedito | L'ordine non è stato spedito.
    отправлен | Заказ ещё не отправлен.
    Berlin | Es ist entweder Bonn oder Berlin.
    北京 | 首都不是北京。
    東京 | 東京ではありません。
    부산 | 부산이 아닙니다.
    부산 | 대구입니다.
    Ankara | Ankara değil.
    कम | बिक्री कम नहीं रही।
"""


@pytest.mark.parametrize("case", cases(HOLDS))
def test_the_same_value_in_another_spelling_holds(case):
    assert fit(*case) is Fit.HOLDS


@pytest.mark.parametrize("case", cases(NEAR_MISSES))
def test_what_the_rules_cannot_tell_is_a_near_miss(case):
    assert fit(*case) is Fit.NEAR_MISS


@pytest.mark.parametrize("case", cases(FAILS))
def test_a_value_that_is_not_the_answer_fails(case):
    assert fit(*case) is Fit.FAILS


@pytest.mark.parametrize(
    "formula",
    [
        "9^{9^{9^{9^9}}}",
        "x^" * 40 + "x",
        r"\sqrt{7^{999999999}}",
        "(10^{10})!",
        "1E999999999",
        r"\binom{10^{99}}{10^{50}}",
        "(" * 50 + "1" + ")" * 50,
        "__import__('pathlib').Path('made').touch()",
    ],
)
def test_a_formula_is_neither_run_nor_computed_at_length(formula, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert fit(r"\sqrt{2}", rf"$\boxed{{{formula}}}$") is Fit.FAILS
    assert not list(tmp_path.iterdir())


PIECES = [*'15.,:-/=$"()\n\ud800\0é北', " ", " ", "one ", "billion ", "May ", "not ", " or ", "Ann"]
texts = st.lists(st.sampled_from([*PIECES, "answer is ", "so ", "kg", "**"])).map("".join)


@settings(max_examples=60)
@given(texts, texts)
def test_any_answer_gets_an_outcome(expected, answer):
    accepted = [f"{expected}.", "5 kg", "15", "Ann, May and 1", "no"]
    assert check_answer(Task(input="How many?"), answer, accepted).reason
