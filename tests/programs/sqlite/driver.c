// Loads lines of text into a database in memory, and queries and changes it.
#include <sqlite3.h>

#include "harness.h"

enum { LINES = 4000 };

static char rows[4 * MB];
static size_t rows_size;

static int keep_row(void *unused, int columns, char **values, char **names) {
  for (int i = 0; i < columns; i++) {
    const char *value = values[i] ? values[i] : "NULL";
    size_t size = strlen(value) + 1;
    REQUIRE(rows_size + size <= sizeof rows);
    memcpy(rows + rows_size, value, size);
    rows_size += size;
  }
  return 0;
}

static void execute(sqlite3 *db, const char *sql) {
  char *error = NULL;
  rows_size = 0;
  if (sqlite3_exec(db, sql, keep_row, NULL, &error)) fprintf(stderr, "%s\n", error), exit(1);
}

static sqlite3 *load(void) {
  sqlite3 *db;
  sqlite3_stmt *insert;
  REQUIRE(!sqlite3_open(":memory:", &db));
  // Without secure_delete, the unused parts of pages would hold whatever was in memory.
  execute(db, "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON; BEGIN;"
              "CREATE TABLE lines(id INTEGER PRIMARY KEY, text TEXT, bucket INTEGER, weight REAL);");
  REQUIRE(!sqlite3_prepare_v2(db, "INSERT INTO lines VALUES (NULL, ?, ?, ?)", -1, &insert, NULL));
  const char *line = (const char *)text() + 2 * MB;
  for (int i = 0; i < LINES; i++) {
    const char *end = strchr(line, '\n');
    sqlite3_bind_text(insert, 1, line, end - line, SQLITE_STATIC);
    sqlite3_bind_int(insert, 2, noise() % 200);
    sqlite3_bind_double(insert, 3, noise() / 1e6);
    REQUIRE(sqlite3_step(insert) == SQLITE_DONE && !sqlite3_reset(insert));
    line = end + 1;
  }
  sqlite3_finalize(insert);
  execute(db, "COMMIT");
  return db;
}

static void emit_database(sqlite3 *db) {
  sqlite3_int64 size;
  uint8_t *image = sqlite3_serialize(db, "main", &size, 0);
  REQUIRE(image);
  emit(image, size);
}

// The script must leave the same work for its next run.
static void time_script(const char *script) {
  sqlite3 *db = load();
  TIMED execute(db, script);
  emit(rows, rows_size);
  emit_database(db);
}

void operations(void) {
  OPERATION("insert") {
    sqlite3 *db = NULL;
    TIMED sqlite3_close(db), db = load();
    emit_database(db);
  }
  OPERATION("index")
    time_script("DROP INDEX IF EXISTS by_text; CREATE INDEX by_text ON lines(text); PRAGMA integrity_check");
  OPERATION("group-join")
    time_script("SELECT bucket, count(*), sum(weight), avg(length(text)), max(text) FROM lines GROUP BY bucket;"
                "SELECT total(a.weight * b.weight) FROM lines a JOIN lines b USING (text) WHERE length(a.text) > 30");
  OPERATION("strings")
    time_script("SELECT upper(text), lower(text), hex(text), quote(trim(text)), replace(text, 'sqlite3', ''),"
                "instr(text, '('), text LIKE '%page%', text GLOB '*[0-9][0-9]*' FROM lines WHERE id % 2");
  OPERATION("window")
    time_script("SELECT sum(weight) OVER w, rank() OVER w FROM lines WHERE id % 2 "
                "WINDOW w AS (PARTITION BY bucket ORDER BY weight, id)");
  OPERATION("json")
    time_script("SELECT json_group_array(json_object('id', id, 'text', text)) -> '$[#-1]' FROM lines GROUP BY bucket");
  OPERATION("full-text")
    time_script("DROP TABLE IF EXISTS search; CREATE VIRTUAL TABLE search USING fts5(text);"
                "INSERT INTO search(rowid, text) SELECT id, text FROM lines WHERE id % 2;"
                "SELECT rank, highlight(search, 0, '[', ']') FROM search('cursor OR jour*') ORDER BY rank, rowid");
  OPERATION("update-vacuum") time_script("UPDATE lines SET weight = -weight; ANALYZE; VACUUM");
}
