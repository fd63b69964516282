// Loads the text's lines into a database in memory, queries and changes it, and writes the rows and the database.
#include <sqlite3.h>

#include "driver.h"

static const char script[] =
    "CREATE INDEX by_text ON lines(text);"
    "CREATE INDEX by_bucket ON lines(bucket, weight);"
    "SELECT bucket, count(*), sum(weight), avg(length(text)), max(text) FROM lines GROUP BY bucket;"
    "SELECT upper(text), lower(text), hex(text), quote(trim(text)) FROM lines WHERE text LIKE '%page%' ORDER BY 2, id;"
    "SELECT id, replace(text, 'sqlite3', ''), instr(text, '(') FROM lines WHERE text GLOB '*[0-9][0-9]*';"
    "SELECT count(*), total(a.weight * b.weight) FROM lines a JOIN lines b ON a.text = b.text WHERE length(a.text) > 30;"
    "SELECT id, sum(weight) OVER w, rank() OVER w FROM lines WINDOW w AS (PARTITION BY bucket ORDER BY weight, id);"
    "SELECT json_group_array(json_object('id', id, 'text', text)) -> '$[#-1]' FROM lines GROUP BY bucket;"
    "SELECT printf('%12.4f %08x', weight, id), datetime(id * 40000, 'unixepoch') FROM lines WHERE id % 9 = 0;"
    "CREATE VIRTUAL TABLE search USING fts5(text);"
    "INSERT INTO search(rowid, text) SELECT id, text FROM lines;"
    "SELECT rowid, rank, highlight(search, 0, '[', ']') FROM search('cursor OR jour*') ORDER BY rank, rowid;"
    "UPDATE lines SET text = text || text, weight = -weight WHERE bucket % 5 = 0;"
    "DELETE FROM lines WHERE id % 3 = 0;"
    "ANALYZE; VACUUM; PRAGMA integrity_check;";

static int print_row(void *unused, int columns, char **values, char **names) {
  for (int i = 0; i < columns; i++) printf("%s%c", values[i] ? values[i] : "NULL", i + 1 < columns ? '|' : '\n');
  return 0;
}

static void execute(sqlite3 *db, const char *sql) {
  char *error = NULL;
  if (sqlite3_exec(db, sql, print_row, NULL, &error)) fprintf(stderr, "%s\n", error), exit(1);
}

int main(int argc, char **argv) {
  char *text = (char *)read_corpus(argv[1]);
  sqlite3 *db;
  sqlite3_stmt *insert;
  REQUIRE(!sqlite3_open(":memory:", &db));
  // Without secure_delete, the unused parts of pages would hold whatever was in memory.
  execute(db, "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = ON; BEGIN;"
              "CREATE TABLE lines(id INTEGER PRIMARY KEY, text TEXT, bucket INTEGER, weight REAL);");
  REQUIRE(!sqlite3_prepare_v2(db, "INSERT INTO lines VALUES (NULL, ?, ?, ?)", -1, &insert, NULL));
  for (char *line = text, *end; (end = memchr(line, '\n', text + TEXT - line)); line = end + 1) {
    sqlite3_bind_text(insert, 1, line, end - line, SQLITE_STATIC);
    sqlite3_bind_int(insert, 2, noise() % 200);
    sqlite3_bind_double(insert, 3, noise() / 1e6);
    REQUIRE(sqlite3_step(insert) == SQLITE_DONE && !sqlite3_reset(insert));
  }
  execute(db, "COMMIT");
  execute(db, script);
  sqlite3_int64 size;
  uint8_t *image = sqlite3_serialize(db, "main", &size, 0);
  REQUIRE(image);
  emit(image, size);
}
