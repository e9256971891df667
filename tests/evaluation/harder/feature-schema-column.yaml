goal: |
  schema.sql, table loans:
  - new integer column renewals, never null, 0 by default
  - an index named loans_by_due on the due column
  No database exists yet, so no migration needed.
files:
  schema.sql: |
    -- SQLite. Dates are ISO 8601 text.
    CREATE TABLE books (
        id INTEGER PRIMARY KEY,
        title TEXT NOT NULL
    );

    CREATE TABLE loans (
        id INTEGER PRIMARY KEY,
        book_id INTEGER NOT NULL REFERENCES books (id),
        due TEXT NOT NULL
    );
visible: |
  import sqlite3
  db = sqlite3.connect(":memory:")
  db.executescript(open("schema.sql").read())
  assert db.execute("SELECT renewals FROM loans").fetchall() == []
hidden: |
  columns = {row[1]: row for row in db.execute("PRAGMA table_info(loans)")}
  assert set(columns) == {"id", "book_id", "due", "renewals"}
  assert "INT" in columns["renewals"][2].upper() and columns["renewals"][3] and columns["due"][3]
  db.execute("INSERT INTO books VALUES (1, 'Atlas')")
  for _ in range(2):
      db.execute("INSERT INTO loans (book_id, due) VALUES (1, '2024-05-01')")
  assert db.execute("SELECT renewals FROM loans").fetchall() == [(0,), (0,)]
  assert [row[2] for row in db.execute("PRAGMA index_info(loans_by_due)")] == ["due"]
  assert db.execute("PRAGMA foreign_key_list(loans)").fetchall()
  assert "-- SQLite. Dates are ISO 8601 text." in open("schema.sql").read()
solution:
  schema.sql: |
    -- SQLite. Dates are ISO 8601 text.
    CREATE TABLE books (
        id INTEGER PRIMARY KEY,
        title TEXT NOT NULL
    );

    CREATE TABLE loans (
        id INTEGER PRIMARY KEY,
        book_id INTEGER NOT NULL REFERENCES books (id),
        due TEXT NOT NULL,
        renewals INTEGER NOT NULL DEFAULT 0
    );

    CREATE INDEX loans_by_due ON loans (due);
