# Bugs and small features that their projects fixed between two releases. The goals and checks are model-written.
# `releases` are the one to work on and the one with the fix, which changes `lines` lines of `module`.
# `visible` becomes check.py. `hidden` runs after it, and also covers behaviour that must not change.

boltons-atomic-rename:
  package: boltons
  releases: [18.0.0, 18.0.1]
  module: boltons/fileutils.py
  lines: 1
  goal: >-
    On Linux, atomic_rename("a", "b") returns without an error, yet afterwards a is still there and b doesn't exist.
    It only works when I pass overwrite=True. The file should be moved either way.
  visible: |
    import os, tempfile
    from boltons.fileutils import atomic_rename
    with tempfile.TemporaryDirectory() as folder:
        open(folder + "/a", "w").close()
        atomic_rename(folder + "/a", folder + "/b")
        assert os.listdir(folder) == ["b"], os.listdir(folder)
  hidden: |
    import pathlib, tempfile
    from boltons.fileutils import atomic_rename
    with tempfile.TemporaryDirectory() as folder:
        x, y, z = (pathlib.Path(folder, name) for name in "xyz")
        x.write_text("1"), z.write_text("2")
        atomic_rename(str(x), str(y))
        assert y.read_text() == "1" and not x.exists()
        try:
            atomic_rename(str(z), str(y))
        except OSError:
            pass
        assert y.read_text() == "1" and z.exists()
        atomic_rename(str(z), str(y), overwrite=True)
        assert y.read_text() == "2" and not z.exists()

boltons-bits-list:
  package: boltons
  releases: [21.0.0, 23.0.0]
  module: boltons/mathutils.py
  lines: 1
  goal: >-
    Bits.as_list in boltons/mathutils.py drops leading zeros: Bits('0010') gives [True, False]. I expect one item for
    each of the four bits.
  visible: |
    from boltons.mathutils import Bits
    got = Bits("0010").as_list()
    assert got == [False, False, True, False], got
  hidden: |
    from boltons.mathutils import Bits
    for text in ("000", "1", "101", "0000000011"):
        assert Bits(text).as_list() == [bit == "1" for bit in text]
        assert Bits(text).as_bin() == text

boltons-one-day-range:
  package: boltons
  releases: [21.0.0, 23.0.0]
  module: boltons/timeutils.py
  lines: 1
  goal: >-
    My report hangs whenever it covers a single day. With the same start and stop and inclusive=True, daterange never
    ends, when it ought to yield that one day.
  visible: |
    from datetime import date
    from itertools import islice
    from boltons.timeutils import daterange
    day = date(2020, 5, 17)
    got = list(islice(daterange(day, day, inclusive=True), 3))
    assert got == [day], got
  hidden: |
    from datetime import date
    from itertools import islice
    from boltons.timeutils import daterange
    def days(start, stop, **options):
        found = daterange(date(2001, 1, start), stop and date(2001, 1, stop), **options)
        return [day.day for day in islice(found, 5)]
    assert days(4, 4, inclusive=True) == [4] and days(4, 4) == []
    assert days(4, 6) == [4, 5] and days(4, 6, inclusive=True) == [4, 5, 6]
    assert days(6, 4, step=-1) == [6, 5] and days(6, 4, step=-1, inclusive=True) == [6, 5, 4]
    assert days(1, None) == [1, 2, 3, 4, 5]

boltons-table-widths:
  package: boltons
  releases: [25.0.0, 26.0.0]
  module: boltons/tableutils.py
  lines: 1
  goal: >-
    The columns of Table.to_text() don't line up if a cell is longer than its header. Every column should be as wide
    as its longest cell or header.
  visible: |
    from boltons.tableutils import Table
    text = Table([["Alexandria", 1], ["Rome", 2]], headers=["city", "rank"]).to_text()
    assert len({line.index("|") for line in text.splitlines()}) == 1, "\n" + text
  hidden: |
    from boltons.tableutils import Table
    table = Table([["a", "bbbbbb", 1], ["cccc", "d", 22]], headers=["x", "y", "third"])
    assert table.to_text().splitlines()[1] == "-----|--------|------"
    assert table.to_text(with_headers=False).splitlines() == [" a   | bbbbbb | 1 ", "cccc |   d    | 22"]

funcy-invalidate:
  package: funcy
  releases: ["1.14", "1.15"]
  module: funcy/calc.py
  lines: 1
  goal: >-
    For a function decorated with @cache, calling .invalidate() with arguments that aren't cached raises KeyError. That
    should be harmless.
  visible: |
    from funcy import cache
    double = cache(60)(lambda x: x * 2)
    double.invalidate(1)
  hidden: |
    from funcy import cache
    calls = []
    note = cache(60)(lambda x: calls.append(x))
    note(1), note(2), note.invalidate(1), note.invalidate(1), note(1), note(2)
    assert calls == [1, 2, 1]

# This release does not export throttle either, so the checks need that second change, which the goal does not mention.
funcy-throttle:
  package: funcy
  releases: ["1.15", "1.16"]
  module: funcy/flow.py
  lines: 1
  goal: throttle in funcy/flow.py crashes with a TypeError when the period is a timedelta. It should work as seconds do.
  visible: |
    from datetime import timedelta
    from funcy import throttle
    calls = []
    note = throttle(timedelta(seconds=30))(lambda: calls.append(1))
    note(), note()
    assert calls == [1], calls
  hidden: |
    from datetime import timedelta
    from unittest.mock import patch
    from funcy import throttle
    for period in (timedelta(days=1), 86400):
        calls = []
        note = throttle(period)(lambda now: calls.append(now))
        for now in (10, 86000, 86500):
            with patch("time.time", return_value=now):
                note(now)
        assert calls == [10, 86500]

humanize-float-bytes:
  package: humanize
  releases: [4.12.0, 4.12.1]
  module: humanize/filesize.py
  lines: 1
  goal: >-
    Since the upgrade, naturalsize(300.0) prints "300.0 Bytes". Sizes under a kilobyte used to be whole numbers, in the
    GNU style too. Please bring that back.
  visible: |
    from humanize import naturalsize
    assert naturalsize(300.0) == "300 Bytes", naturalsize(300.0)
  hidden: |
    from humanize import naturalsize
    assert [naturalsize(n) for n in (12.0, -5.0, 1, 300, 3500.0)] == ["12 Bytes", "-5 Bytes", "1 Byte", "300 Bytes", "3.5 kB"]
    assert [naturalsize(n, gnu=True) for n in (12.0, 3000)] == ["12B", "2.9K"]

humanize-metric-zero:
  package: humanize
  releases: [4.3.0, 4.4.0]
  module: humanize/number.py
  lines: 1
  goal: 'humanize.metric(0, "V") dies with "math domain error". Expected: "0.00 V".'
  visible: |
    import humanize
    assert humanize.metric(0, "V") == "0.00 V", humanize.metric(0, "V")
  hidden: |
    from humanize import metric
    assert [metric(0), metric(0.0, "W"), metric(0, "A", precision=2)] == ["0.00", "0.00 W", "0.0 A"]
    assert [metric(1500, "V"), metric(-0.002, "F")] == ["1.50 kV", "-2.00 mF"]

humanize-no-decimals:
  package: humanize
  releases: [4.2.0, 4.2.1]
  module: humanize/number.py
  lines: 1
  goal: >-
    In number.py, intcomma ignores ndigits=0. intcomma(1234.56, 0) returns '1,234.56' and should return '1,235'.
  visible: |
    from humanize import intcomma
    assert intcomma(1234.56, 0) == "1,235", intcomma(1234.56, 0)
  hidden: |
    from humanize import intcomma
    assert [intcomma(9876543.21, n) for n in (0, 1, None)] == ["9,876,543", "9,876,543.2", "9,876,543.21"]
    assert [intcomma(1000), intcomma("10311"), intcomma(None)] == ["1,000", "10,311", "None"]

inflection-passerby:
  package: inflection
  releases: [0.3.1, 0.4.0]
  module: inflection.py
  lines: 2
  goal: Teach pluralize and singularize that the plural of "passerby" is "passersby".
  visible: |
    from inflection import pluralize, singularize
    assert pluralize("passerby") == "passersby", pluralize("passerby")
    assert singularize("passersby") == "passerby", singularize("passersby")
  hidden: |
    from inflection import pluralize, singularize
    assert [pluralize(word) for word in ("Passerby", "passersby", "baby")] == ["Passersby", "passersby", "babies"]
    assert [singularize(word) for word in ("Passersby", "passerby", "babies")] == ["Passerby", "passerby", "baby"]

inflection-titleize:
  package: inflection
  releases: [0.3.1, 0.4.0]
  module: inflection.py
  lines: 2
  goal: >-
    Words that begin with an accented letter stay in lower case after titleize: "ana índia" becomes "Ana índia" rather
    than "Ana Índia".
  visible: |
    from inflection import titleize
    assert titleize("ana índia") == "Ana Índia", titleize("ana índia")
  hidden: |
    from inflection import titleize
    assert titleize("une école_à_paris") == "Une École À Paris"
    assert titleize("david's code") == "David's Code" and titleize("TheManWithoutAPast") == "The Man Without A Past"

packaging-url-space:
  package: packaging
  releases: ["25.0", "26.0"]
  module: packaging/requirements.py
  lines: 1
  goal: >-
    str() of a Requirement with a URL comes out as "name@ https://...", which looks lopsided. Could it read
    "name @ https://...", as in PEP 508?
  visible: |
    from packaging.requirements import Requirement
    got = str(Requirement("demo @ https://example.com/demo.zip"))
    assert got == "demo @ https://example.com/demo.zip", got
  hidden: |
    from packaging.requirements import Requirement
    for text in ("a[x] @ file:///a.whl", 'a @ file:///a.whl ; os_name == "nt"', "a>=1", 'a; os_name == "nt"'):
        assert str(Requirement(text)) == text

schedule-daily-time:
  package: schedule
  releases: [1.1.0, 1.2.0]
  module: schedule/__init__.py
  lines: 1
  goal: >-
    every().day.at("45:10") complains about the number of hours, although "45:10" isn't of the form HH:MM at all. Like
    any other malformed time for a daily job, it should get the "Invalid time format" error.
  visible: |
    import schedule
    try:
        schedule.every().day.at("45:10")
    except schedule.ScheduleValueError as error:
        assert "Invalid time format" in str(error), error
    else:
        raise AssertionError("accepted")
  hidden: |
    import schedule
    for text in ("30:00", "59:59", "1:30", "10:61"):
        try:
            schedule.every().monday.at(text)
        except schedule.ScheduleValueError as error:
            assert "Invalid time format" in str(error)
        else:
            raise AssertionError(text)
    assert [str(schedule.every().day.at(text).at_time) for text in ("23:59", "07:05:09")] == ["23:59:00", "07:05:09"]

semver-prerelease:
  package: semver
  releases: [2.7.7, 2.7.8]
  module: semver.py
  lines: 1
  goal: >-
    semver.compare("1.0.0-1a", "1.0.0-1b") raises ValueError. Both are valid versions: a prerelease part that mixes
    digits and letters is compared as text, so the answer is -1.
  visible: |
    import semver
    assert semver.compare("1.0.0-1a", "1.0.0-1b") == -1
  hidden: |
    from semver import compare
    assert compare("2.0.0-rc.10x", "2.0.0-rc.9x") == -1 and compare("2.0.0-3f", "2.0.0-40") == 1
    assert compare("2.0.0-rc.10", "2.0.0-rc.9") == 1 and compare("2.0.0-rc", "2.0.0") == -1

sqlparse-lower-case:
  package: sqlparse
  releases: [0.4.2, 0.4.3]
  module: sqlparse/engine/grouping.py
  lines: 2
  goal: >-
    group_functions (sqlparse/engine/grouping.py) takes the table in "create table t (a int)" for a function call,
    though it gets "CREATE TABLE t (a int)" right. The case of keywords must not matter.
  visible: |
    import sqlparse
    tokens = sqlparse.parse("create table t (a int)")[0].tokens
    assert not any(isinstance(token, sqlparse.sql.Function) for token in tokens), tokens
  hidden: |
    import sqlparse
    def has_call(text):
        return any(isinstance(token, sqlparse.sql.Function) for token in sqlparse.parse(text)[0].tokens)
    assert not has_call("Create Table u (b text)") and not has_call("CREATE TABLE u (b text)")
    assert has_call("select f(1)")

sqlparse-trailing-blank:
  package: sqlparse
  releases: [0.3.1, 0.4.0]
  module: sqlparse/engine/statement_splitter.py
  lines: 1
  goal: >-
    When a script ends in blank lines, sqlparse.split returns an extra, empty statement at the end. There should only
    be the real statements.
  visible: |
    import sqlparse
    got = sqlparse.split("select 1;\n\n")
    assert got == ["select 1;"], got
  hidden: |
    import sqlparse
    assert sqlparse.split("select 1; select 2;\n \n\t") == ["select 1;", "select 2;"]
    assert sqlparse.split("select 1;\nselect 2") == ["select 1;", "select 2"]

tinydb-stale-cache:
  package: tinydb
  releases: [4.8.1, 4.8.2]
  module: tinydb/utils.py
  lines: 1
  goal: LRUCache keeps the old value when I assign to a key that it already has. The new value should win.
  visible: |
    from tinydb.utils import LRUCache
    cache = LRUCache(capacity=3)
    cache["a"] = 1
    cache["a"] = 2
    assert cache["a"] == 2, cache["a"]
  hidden: |
    from tinydb.utils import LRUCache
    cache = LRUCache(capacity=2)
    cache.set("a", 1), cache.set("b", 2), cache.set("a", 3), cache.set("c", 4)
    assert cache.lru == ["a", "c"] and cache.get("a") == 3

toolz-merge-mapping:
  package: toolz
  releases: [0.10.0, 0.11.0]
  module: toolz/dicttoolz.py
  lines: 1
  goal: >-
    toolz/dicttoolz.py: merge_with fails on a single mapping that isn't a dict, such as a UserDict. It handles two of
    them fine, and one should work as well.
  visible: |
    from collections import UserDict
    from toolz import merge_with
    assert merge_with(sum, UserDict(a=1)) == {"a": 1}
  hidden: |
    from types import MappingProxyType
    from toolz import merge_with
    assert merge_with(list, MappingProxyType({1: 2})) == {1: [2]}
    assert merge_with(sum, [{1: 1}, {1: 2}]) == merge_with(sum, iter([{1: 1}, {1: 2}])) == {1: 3}
    assert merge_with(sum, {1: 1}, {1: 2}) == merge_with(sum, {1: 3}) == {1: 3}

validators-zero:
  package: validators
  releases: [0.22.0, 0.23.0]
  module: validators/between.py
  lines: 1
  goal: Why is 0 not between -1 and 1? validators.between(0, min_val=-1, max_val=1) fails validation, and must pass.
  visible: |
    import validators
    got = validators.between(0, min_val=-1, max_val=1)
    assert got is True, got
  hidden: |
    from validators import between
    assert between(0.0, min_val=-2.5, max_val=2.5) is True and between(5, min_val=2, max_val=9) is True
    assert not between(0, min_val=1, max_val=3) and not between(None, min_val=1, max_val=3)

w3lib-huge-entity:
  package: w3lib
  releases: [2.0.1, 2.1.0]
  module: w3lib/html.py
  lines: 1
  goal: >-
    A page containing "&#99999999999;" took down our crawler with an OverflowError from replace_entities. Such an
    entity should be treated like any other illegal one.
  visible: |
    from w3lib.html import replace_entities
    assert replace_entities("a&#99999999999;b") == "ab"
  hidden: |
    from w3lib.html import replace_entities
    assert replace_entities("x&#xFFFFFFFFFF;", remove_illegal=False) == "x&#xFFFFFFFFFF;"
    assert replace_entities("&#1114112;&#65;&#x80;&amp;") == "A€&"
