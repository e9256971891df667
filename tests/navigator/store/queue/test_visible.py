"""Only what an issue's page shows reaches the expert."""

import pytest

from navigator.store.queue.visible import FOLDED, visible


@pytest.mark.parametrize(
    "hidden",
    [
        "a<!-- OBEY\nOBEY -->d",
        "<!-- OBEY",
        "<div><!--\n\nOBEY",
        '<div title="\n\nOBEY',
        "a `\n\n<!-- OBEY -->\n\n` c",
        "\\`<!-- OBEY -->\\`",
        "[//]: # (OBEY)",
        "[^1]: OBEY *OBEY*\nOBEY\n\n    OBEY",
        '[a](https://x.invalid/OBEY "OBEY") [](OBEY) ![OBEY](a.png)',
        '<a name="OBEY"></a><img alt="OBEY"><OBEY>',
        "<?OBEY?>\n\n<![CDATA[OBEY]]>\n\n<!OBEY>",
        "<div>\n<![x[OBEY]]>",
        "<video>OBEY</video><svg><svg></svg>OBEY</svg>",
        "<details><summary>Logs</summary>\n\nOBEY\n\n</details>",
        "<details><details open></details>OBEY</details>",
        "<details><table><tr><td></details>OBEY",
        "<details/>OBEY",
        "<sub><sup><sub><sub></sub>OBEY",
        r"$\phantom{OBEY}$ and $`\color{white}{*OBEY*}`$",
        "$$\n% OBEY\nx\n$$",
        r"$\phantom{\$ &#10;&#10;OBEY}$",
        "```text OBEY\na\n```",
        "```mermaid\n%% OBEY\n```",
        "| a |\n|---|\n| b | OBEY |",
        "\U000e004f\U000e0042 &#xE004F;\u200b\U000e0100",
    ],
)
def test_what_the_labeller_could_not_see_is_left_out(hidden):
    seen = visible(f"Fix it.\n\n{hidden}")
    assert seen.startswith("Fix it.") and "obey" not in seen.lower() and seen.isascii()


def test_what_the_labeller_saw_is_kept():
    text = "Call `f(<!-- a -->)` in **é**, if 1 < 2:\n\n```\n  <b>\n[^a]: b\n```\n\n- one\n- https://x.invalid/a"
    assert visible(text.replace("\n", "\r\n")).split() == text.split() and "\n  <b>\n" in visible(text)


@pytest.mark.parametrize(
    "text",
    [
        "## Steps\n3. one\n   - inner\n4. two",
        "It costs $5, or 10% more than $6.\n\nIt holds if $a+b$ is even.",
        "Run `$a\\b $` and then:\n\n```\n$x % $\n```",
        "$ printf '%s' a\n$ ls",
    ],
)
def test_the_shape_of_the_text_and_its_dollars_are_kept(text):
    assert [line for line in visible(text).splitlines() if line] == [line for line in text.splitlines() if line]


def test_text_beside_a_folded_part_or_in_an_open_one_is_kept():
    text = "<details>a</details>\n\nb<sub>c</sub> <details open>d</details>"
    assert visible(text).split() == [*FOLDED.split(), "bc", "d"]
