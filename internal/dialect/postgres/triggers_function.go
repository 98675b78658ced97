package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/parser"
)

// The function of a table's insert, update and delete triggers is made for its columns.
// It finds them by name, so what it logs stays true after any migration. Once a name is
// missing it logs the whole table, and a reader takes a new column for changed.
//
// It runs as the log's owner, while the table's owner can give a column any type. So it
// casts no column, and applies no operator to one: either could run that owner's code.
const (
	rowFunctionPrefix = "freshsql_rows_"

	// Any role can put the function in a trigger that has no transition tables. Their names
	// would then find that role's temporary views, unless the catalog had them first.
	oldRows, newRows = "pg_am", "pg_cast"

	// A statement of more rows than maxRows logs only the range of each ordered key.
	maxRows              = 200
	maxKeys, maxCompared = 12, 100
	// Columns without an index fill the keys up to fewKeys, if their values are small.
	fewKeys = 6
	// A longer text is logged as unknown, and a larger value counts as changed unread.
	maxKeyLength, maxComparedSize = 256, 65536
)

// A keyClass is how a column's values are logged, if at all.
type keyClass struct{ small, ordered, time bool }

// keyClasses is indexed by the type's output function, which a domain shares with its base.
var keyClasses = map[string]keyClass{
	"int2out": {small: true, ordered: true}, "int4out": {small: true, ordered: true}, "int8out": {small: true, ordered: true},
	"boolout": {small: true}, "uuid_out": {small: true}, "enum_out": {small: true}, "textout": {}, "varcharout": {},
	"date_out": {ordered: true, time: true}, "timestamp_out": {ordered: true, time: true}, "timestamptz_out": {ordered: true, time: true},
}

type loggedColumn struct {
	name string
	keyClass
	// toasts is set if its values can be stored apart from their row.
	toasts bool
}

// A rowLayout is what one table's triggers log.
type rowLayout struct{ keys, compared []loggedColumn }

// selectLayouts puts first the columns that rows are looked up by. It leaves out virtual
// columns, which triggers cannot see, and names that would need escapes in a function's body.
const selectLayouts = `select a.attrelid::text, a.attname, (select p.proname from pg_catalog.pg_type t, pg_catalog.pg_proc p
		where t.oid = a.atttypid and p.oid = t.typoutput and p.oid < 16384), a.attlen = -1,
	case when exists (select from pg_catalog.pg_index where indrelid = a.attrelid and indkey[0] = a.attnum)
			or exists (select from pg_catalog.pg_constraint where conrelid = a.attrelid and contype in ('p', 'f') and a.attnum = any (conkey))
			or exists (select from pg_catalog.pg_partitioned_table where partrelid = a.attrelid and a.attnum = any (partattrs)) then 'key'
		when exists (select from pg_catalog.pg_index where indrelid = a.attrelid and a.attnum = any (indkey)) then 'later key'
		else 'plain' end
	from pg_catalog.pg_attribute a
	where a.attrelid = any ($1::text::oid[]) and a.attnum > 0 and not a.attisdropped and a.attgenerated <> 'v'
		and translate(a.attname, concat('$''', chr(92)), '') = a.attname
	order by 1, 5, a.attnum`

func readLayouts(ctx context.Context, c dialect.Conn, oids []string) (map[string]rowLayout, error) {
	rows, err := c.Query(ctx, selectLayouts, "{"+strings.Join(oids, ",")+"}")
	layouts := map[string]rowLayout{}
	for _, row := range rows {
		l, indexed := layouts[row[0]], row[4] != "plain"
		class, isKey := keyClasses[row[2]]
		column := loggedColumn{name: row[1], keyClass: class, toasts: row[3] == "true"}
		column.ordered = class.ordered && indexed
		if isKey && (indexed && len(l.keys) < maxKeys || class.small && len(l.keys) < fewKeys) {
			l.keys = append(l.keys, column)
		}
		if len(l.compared) < maxCompared {
			l.compared = append(l.compared, column)
		}
		layouts[row[0]] = l
	}
	return layouts, err
}

// arguments lists the keys, an empty text, and the compared columns. The function does
// not use them: they tell readers what it logs.
func (l rowLayout) arguments() string {
	return list(slices.Concat(l.keys, []loggedColumn{{}}, l.compared), func(c loggedColumn) string { return "'" + c.name + "'" })
}

func list(columns []loggedColumn, spell func(loggedColumn) string) string {
	items := make([]string, len(columns))
	for i, column := range columns {
		items[i] = spell(column)
	}
	return strings.Join(items, ", ")
}

// function returns the function's name, which tables of one layout share, and its definition.
func (l rowLayout) function() (name, definition string) {
	body := fmt.Sprintf(`#variable_conflict use_column
declare
  written bigint;
  kinds text;
  keys text;
  noted boolean;
begin
  begin
    if tg_op = 'UPDATE' then
      %s
    elsif tg_op = 'INSERT' then
      %s
    else
      %s
    end if;
  exception when others then
    written := 1;
    kinds := null;
    keys := null;
  end;
  if written > 0 then
    noted := freshsql_triggers.freshsql_note(tg_relid, kinds, '[' || keys || ']');
  end if;
  return null;
end`, l.logUpdate(), l.logRows("i", newRows), l.logRows("d", oldRows))
	name = rowFunctionPrefix + dialect.Digest([]string{body})[:16]
	return name, "create or replace function freshsql_triggers." + name + "() returns trigger\n" +
		"language plpgsql security definer set search_path = pg_catalog, pg_temp as $$\n" + body + " $$"
}

// firstRows selects columns of a transition table. Their names stand alone, since
// rows.name would call a function of that name once the column is gone.
func firstRows(columns []loggedColumn, more, from string, limit int) string {
	names := list(columns, func(c loggedColumn) string { return parser.Quote(c.name) })
	return fmt.Sprintf("(select %s%s from %s limit %d)", names, more, from, limit)
}

func (l rowLayout) logRows(kind, from string) string {
	return fmt.Sprintf(`select count(*), '%s', string_agg(%s, ',') into written, kinds, keys
      from %s r;%s`, kind, l.keysOf("r"), firstRows(l.keys, "", from, maxRows+1), l.logRanges(kind, from))
}

// logUpdate pairs old and new rows by their order. Any pairing would give a true account of the
// change, but a row that a trigger dropped on its way to another partition has no partner.
// Most updates are of one row, for which a query without the join takes half the time.
func (l rowLayout) logUpdate() string {
	changed := "array_to_string(array[" + list(l.compared, func(c loggedColumn) string {
		// Unlike =, this tells 1.5 from 1.50, and works on every type.
		differs := fmt.Sprintf("not record_image_eq(row(o.%[1]s), row(n.%[1]s))", parser.Quote(c.name))
		if c.toasts {
			differs = fmt.Sprintf("(pg_column_size(o.%s) > %d) is true or %s", parser.Quote(c.name), maxComparedSize, differs)
		}
		return "\n        (" + differs + ")::integer"
	}) + "], '')"
	keys := l.keysOf("o") + " || ',' || " + l.keysOf("n")
	columns := l.compared
	for _, key := range l.keys {
		if !slices.Contains(columns, key) {
			columns = append(slices.Clip(columns), key)
		}
	}
	const numbered = `, row_number() over () "$"` // no column's name has a dollar sign
	return fmt.Sprintf(`select 1, 'u' || %[1]s, %[2]s into written, kinds, keys
      from %[3]s o, %[4]s n
      where not exists (select from `+oldRows+` offset 1);
      if written is null then
      select count(*), case when count(o."$") = count(n."$") then 'u' || bit_or(%[1]s::varbit)::text end,
        string_agg(%[2]s, ',') into written, kinds, keys
      from %[5]s o
      full join %[6]s n using ("$");
      end if;%[7]s`, changed, keys, firstRows(columns, "", oldRows, 1), firstRows(columns, "", newRows, 1),
		firstRows(columns, numbered, oldRows, maxRows+1), firstRows(columns, numbered, newRows, maxRows+1),
		l.logRanges("u", oldRows, newRows))
}

func (l rowLayout) keysOf(row string) string {
	return "json_build_array(" + list(l.keys, func(c loggedColumn) string { return c.logged(row + "." + parser.Quote(c.name)) }) + ")::text"
}

// logged spells a value in a form that none of the writer's settings change.
func (c loggedColumn) logged(value string) string {
	switch {
	case c.time:
		return fmt.Sprintf(`case when %s then coalesce(to_json(%s), '""') end`, isBuiltIn(value), value)
	case c.small:
		return "concat(" + value + ")"
	}
	return fmt.Sprintf("case when octet_length(concat(%[1]s)) <= %[2]d then concat(%[1]s) end", value, maxKeyLength)
}

// isBuiltIn holds if a value's type, or the base of its domain, is the server's own.
func isBuiltIn(value string) string {
	return "pg_typeof(case when true then " + value + " end)::oid < 16384"
}

// logRanges uses EXECUTE, since a plan that was kept from a huge write would be compiled anew for each smaller one.
func (l rowLayout) logRanges(kind string, from ...string) string {
	bound := func(aggregate string) string {
		return "json_build_array(" + list(l.keys, func(c loggedColumn) string {
			if !c.ordered {
				return "null"
			}
			return c.logged(aggregate + "(" + parser.Quote(c.name) + ")")
		}) + ")"
	}
	var guards, ranges []string
	for _, key := range l.keys {
		if key.ordered {
			guards = append(guards, isBuiltIn(parser.Quote(key.name)))
		}
	}
	for _, rows := range from {
		ranges = append(ranges, fmt.Sprintf("(select concat(%s, ',', %s) from %s)", bound("min"), bound("max"), rows))
	}
	measure := ""
	if guards != nil {
		measure = fmt.Sprintf(`
        if (select %s from %s limit 1) then
          execute '%s' into keys;
        end if;`, strings.Join(guards, " and "), from[0], strings.ReplaceAll("select "+strings.Join(ranges, " || ',' || "), "'", "''"))
	}
	return fmt.Sprintf(`
      if written > %d then
        kinds := '%s';
        keys := null;%s
      end if;`, maxRows, strings.ToUpper(kind), measure)
}
