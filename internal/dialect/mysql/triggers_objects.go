package mysql

import (
	"context"
	"fmt"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/triggerlog"
)

// The log has a row for each slot and table, and a table's total is the sum of its
// rows. A writer first takes a slot that nobody else has, and only then touches the
// log, by its whole key. So it waits for no row.
//
// When a statement fails, MySQL keeps a lock on the gap of each row that it had inserted.
// So the first 512 slots begin with a row of no table, which keeps their gaps apart.
//
// Every row is counted, since a trigger cannot tell that its transaction has been
// counted before. The statement's time would do, but for SET TIMESTAMP and savepoints.

const (
	// logFormat is what install makes. Format 1 is still read. Its objects have other
	// names, but for the view and the slots, so that both can count during an upgrade.
	logFormat, oldFormat = "2", "1"
	// triggerSuffix ends the names of the triggers of logFormat.
	triggerSuffix = "_2"

	octalDigits = "with d (n) as (select 0 union select 1 union select 2 union select 3 union select 4 union select 5 union select 6 union select 7)"

	createSlots = "create table if not exists freshsql_slots (slot smallint primary key) engine = InnoDB as\n" + octalDigits +
		"\nselect a.n * 512 + b.n * 64 + c.n * 8 + e.n slot from d a, d b, d c, d e"
	createLog = `create table if not exists freshsql_writes (
  slot int,
  id binary(16),
  writes bigint not null,
  written datetime(6) not null,
  primary key (slot, id)
) engine = InnoDB as
` + octalDigits + `
select a.n * 64 + b.n * 8 + c.n slot, x'00' id, 0 writes, '2000-01-01' written from d a, d b, d c`

	createView = "create or replace sql security definer view freshsql_state as\n"
)

// A serverFlavour holds what MariaDB and MySQL do differently.
type serverFlavour struct {
	maria bool
	// snapshots is set where a row that changed after the writer's snapshot can abort it.
	snapshots bool
}

func (m *signals) flavour(ctx context.Context, c dialect.Conn) (serverFlavour, error) {
	if maria, err := m.isMariaDB(ctx, c); !maria {
		return serverFlavour{}, err
	}
	rows, err := c.Query(ctx, "show variables like 'innodb_snapshot_isolation'")
	return serverFlavour{maria: true, snapshots: len(rows) > 0}, err
}

// foundation creates all that the triggers and the view need.
func (f serverFlavour) foundation() []string {
	if f.maria {
		return []string{createSlots, createLog, f.countProcedure()}
	}
	return []string{createLog, f.countProcedure(),
		"create procedure if not exists freshsql_facts() reads sql data sql security definer\n" + f.facts()}
}

// countProcedure holds all that touches the log. If each trigger did, LOCK TABLES would
// open the log three times, and MariaDB then refuses writes with error 1442.
func (f serverFlavour) countProcedure() string {
	body := countInSessionSlot
	if f.maria {
		body = f.countInUnlockedSlot()
	}
	return "create procedure if not exists freshsql_write(written_id binary(16)) modifies sql data counting: begin\n" +
		"  declare free int default 0;\n" + body + dialect.CompoundEnd
}

func countIn(slot string) string {
	return "insert into freshsql_writes values (" + slot + ", written_id, 1, utc_timestamp(6))\n" +
		"    on duplicate key update writes = writes + 1, written = utc_timestamp(6);"
}

// countInSessionSlot is for MySQL, where SKIP LOCKED has no effect in a trigger. A session
// keeps its slot, by a user lock, until it ends.
//
// A replica that replays statements is granted every lock, and holds none. It leaves the
// variable as the binary log has set it, and so writes the same row as its source.
var countInSessionSlot = `  if not (is_used_lock(coalesce(@freshsql_lock, 'freshsql')) <=> connection_id()) then
    while not get_lock(concat('freshsql/', free), 0) do
      set free = free + 1;
    end while;
    if is_used_lock(concat('freshsql/', free)) is not null then
      set @freshsql_lock = concat('freshsql/', free), @freshsql_slot = free;
    end if;
  end if;
  ` + countIn("coalesce(@freshsql_slot, 0)")

// countInUnlockedSlot is for MariaDB, where a transaction keeps its slot by a row lock.
func (f serverFlavour) countInUnlockedSlot() string {
	const take = "  select slot into free from freshsql_slots order by slot limit 1 for update skip locked;\n  "
	if !f.snapshots {
		return take + countIn("free")
	}
	// InnoDB keeps the setting until its next statement, so one must follow
	// to give the writer's own back to the rows that are still to come.
	// It must skip locked rows too: a trigger opens a table in one mode only.
	return take + `if @@innodb_snapshot_isolation then
    set statement innodb_snapshot_isolation = 0 for ` + countIn("free") + `
    select slot into free from freshsql_slots where slot = free for update skip locked;
  else
    ` + countIn("free") + `
  end if;`
}

// countingTrigger lets a write pass if the procedure is gone, as after restoring a
// dump, which leaves routines out by default. No table is covered then.
func countingTrigger(id, event, table string) string {
	return fmt.Sprintf(`create trigger if not exists %s after %s on %s for each row counting: begin
  declare continue handler for 1305 begin end;
  %s;`+dialect.CompoundEnd, triggerlog.Name(id, event)+triggerSuffix, event, table, callCount(id))
}

func callCount(id string) string { return "call freshsql_write('" + id + "')" }

// view gives readers the facts with its definer's rights. MySQL lends those for
// information_schema only to a routine. The view must not call one, or a dump
// without routines could not be restored, so it tells the reader to.
func (f serverFlavour) view() string {
	facts := selectFact("call", "''", "''", "''")
	if f.maria {
		facts = f.facts()
	}
	return createView + unionAll(formatFact, facts, totalFacts)
}

var (
	formatFact = selectFact("format", "'"+logFormat+"'", "database()", "''")
	totalFacts = selectFact("log", "id", "sum(writes)", "max(written)") + " from freshsql_writes where writes > 0 group by id"

	// triggerFacts is the part of the facts that needs no PROCESS privilege.
	triggerFacts = selectFact("trigger", "event_object_table", "trigger_name", "unix_timestamp(created)") + `
  from information_schema.triggers where event_object_schema = database()`
)

// facts is a query whose rows installation.note takes in. Row triggers miss
// TRUNCATE, but that gives the table a new id in InnoDB.
//
// Without the PROCESS privilege the process list would silently lack the statements
// of others. Reading innodb_cmp makes that an error.
func (f serverFlavour) facts() string {
	// MySQL's innodb_tables waits behind DDL on any table of the server. The list of
	// tablespaces does not, but it has no id for a table that shares one.
	list, id, spelling := "innodb_tablespaces_brief", "space", "%s"
	if f.maria {
		list, id, spelling = "innodb_sys_tables", "table_id", "convert(cast(convert(%s using filename) as binary) using utf8)"
	}
	prefix := "concat(" + fmt.Sprintf(spelling, "database()") + ", '/')"
	return unionAll(triggerFacts,
		selectFact("procedure", "unix_timestamp(created)", "''", "''")+`
  from information_schema.routines where routine_schema = database() and routine_name = 'freshsql_write'`,
		selectFact("table", "table_name", fmt.Sprintf(spelling, "table_name"), "unix_timestamp(create_time)")+`
  from information_schema.tables where table_schema = database() and table_type = 'BASE TABLE' and engine = 'InnoDB'`,
		selectFact("key", "table_name", "unique_constraint_schema", "referenced_table_name")+`
  from information_schema.referential_constraints where constraint_schema = database()
  and not (update_rule in ('RESTRICT', 'NO ACTION') and delete_rule in ('RESTRICT', 'NO ACTION'))`,
		selectFact("innodb", "substring(name, char_length("+prefix+") + 1)", id, "''")+`
  from information_schema.`+list+` where instr(cast(name as binary), cast(`+prefix+` as binary)) = 1`,
		selectFact("running", "count(*)", "(select count(*) from information_schema.innodb_cmp)", "''")+`
  from information_schema.processlist where `+mayBeDDL)
}

// selectFact casts every value, since a union refuses mixed collations.
func selectFact(kind, a, b, c string) string {
	return fmt.Sprintf("select '%s' kind, convert(%s using utf8mb4) a, convert(%s using utf8mb4) b, convert(%s using utf8mb4) c", kind, a, b, c)
}

func unionAll(queries ...string) string { return strings.Join(queries, "\nunion all ") }
