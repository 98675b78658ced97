package postgres

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/internal/dialect"
	"github.com/freshsql/freshsql/internal/dialect/internal/introspect"
)

// A lockingText is a kind of definition that the server prints only while it
// holds a lock on each table that the definition names.
type lockingText struct {
	from, where string
	// owner, detail and text are SQL for the three arguments of add.
	owner, detail, text string
	// add gets an empty text if a lock is in the way.
	add func(owner, detail, text string)
}

// expressions reads the texts whose locks end as soon as they are printed.
func (l *loader) expressions() (parts []introspect.Part) {
	for _, t := range []lockingText{
		{"pg_trigger", "tgqual is not null and " + triggerFires, "tgrelid", "tgtype", "pg_get_triggerdef(oid)", l.onRelation(addCondition)},
		{"pg_constraint", "contype = 'c' and conrelid <> 0", "conrelid", "''", "pg_get_expr(conbin, conrelid)", l.onRelation(addExpression)},
		{"pg_attrdef", defaultHasColumns, "adrelid", "''", "pg_get_expr(adbin, adrelid)", l.onRelation(addExpression)},
	} {
		parts = append(parts, t.part("oid >= 16384 and "+t.where))
	}
	return parts
}

// lockingTexts may hold queries, whose locks last until a rollback.
func (l *loader) lockingTexts() []lockingText {
	return []lockingText{
		{"pg_rewrite", "ev_type = '1'", "ev_class", "''", "pg_get_viewdef(ev_class)", l.onRelation(addView)},
		{"pg_rewrite", "ev_type <> '1' and ev_enabled <> 'D'", "ev_class", "ev_type", "pg_get_ruledef(oid)", l.onRelation(addRule)},
		{"pg_policy", policyEnabled, "polrelid", audienceSQL("polcmd in ('r', '*')"), policyText("polqual"), l.onRelation(addPolicy)},
		{"pg_policy", policyEnabled + " and polwithcheck is not null", "polrelid", audienceSQL("false"), policyText("polwithcheck"), l.onRelation(addPolicy)},
	}
}

// bodies are locking texts too, but their SQL is an error before PostgreSQL 14.
func (l *loader) bodies() []lockingText {
	return []lockingText{{"pg_proc", "prosqlbody is not null", "oid", "''", "pg_get_function_sqlbody(oid)", l.addStandardBody}}
}

func (t lockingText) part(where string) introspect.Part {
	text := "case when oid <> all (array(select objid from blocked)) then " + t.text + " end"
	return introspect.Select(t.from+" where "+where+" order by oid", t.owner, t.detail, text).
		Each(func(row []string) { t.add(row[0], row[1], row[2]) })
}

// blockedQuery lists what depends on a table that is, or is about to be, locked against readers.
const blockedQuery = `select distinct objid from pg_depend
	where refclassid = 'pg_class'::regclass and refobjid = any (array(
		select relation from pg_locks where locktype = 'relation' and mode = 'AccessExclusiveLock'
			and database = (select oid from pg_database where datname = current_database())))`

// pageSize bounds the locks held at once: the server's lock table is small, and shared.
const pageSize = 500

// loadPages reads texts a page at a time. The query for the first page also serves other parts.
func (l *loader) loadPages(ctx context.Context, c dialect.Conn, texts []lockingText, others []introspect.Part) error {
	var lists []string
	var paged []introspect.Part
	var count int
	for i, t := range texts {
		lists = append(lists, fmt.Sprintf("select %d, oid from %s where oid >= 16384 and %s", i, t.from, t.where))
		paged = append(paged, t.part(fmt.Sprintf("oid = any (array(select id from page where list = %d))", i)))
	}
	paged = append(paged, introspect.Select("page", "id").All(func(rows [][]string) { count = len(rows) }))
	for offset, parts := 0, slices.Concat(others, paged); ; offset, parts = offset+pageSize, paged {
		with := fmt.Sprintf("with blocked as (%s),\npage (list, id) as (%s order by 1, 2 offset %d limit %d)\n",
			blockedQuery, strings.Join(lists, " union all "), offset, pageSize)
		rows, err := c.Query(ctx, with+introspect.Union("(%s)::text", parts))
		if err != nil {
			return err
		}
		if err := introspect.AddUnion(rows, parts); err != nil || count < pageSize {
			return err
		}
		if err := c.Exec(ctx, "rollback to unlocked"); err != nil {
			return err
		}
	}
}

func (l *loader) onRelation(add func(r *catalog.Relation, detail, text string)) func(owner, detail, text string) {
	return func(owner, detail, text string) {
		if r := l.relations[owner]; r != nil && r.Kind != catalog.System {
			l.def.Partial = l.def.Partial || text == ""
			add(r, detail, text)
		}
	}
}

func addView(r *catalog.Relation, _, text string) {
	r.Query = strings.TrimSuffix(strings.TrimSpace(text), ";")
}

var ruleEvents = map[string]catalog.Events{"2": catalog.Update, "3": catalog.Insert, "4": catalog.Delete}

func addRule(r *catalog.Relation, event, text string) {
	r.Triggers = append(r.Triggers, catalog.Trigger{On: ruleEvents[event], Body: text, Rule: true})
}

// addCondition adds a trigger's WHEN clause as a trigger of its own.
func addCondition(r *catalog.Relation, tgtype, text string) {
	const opening = " WHEN ("
	trigger := catalog.Trigger{On: triggerEvents(tgtype), KeepsRow: true}
	start, end := strings.Index(text, opening), strings.LastIndex(text, ") EXECUTE FUNCTION ")
	if 0 <= start && start < end {
		trigger.Body = "select " + text[start+len(opening):end]
	}
	r.Triggers = append(r.Triggers, trigger)
}

func addExpression(r *catalog.Relation, _, text string) {
	if text == "" {
		r.Hidden = true
		return
	}
	r.Expressions = append(r.Expressions, text)
}

func (l *loader) addStandardBody(oid, _, text string) {
	f := l.functions[oid]
	if f == nil {
		return
	}
	if f.Body = text; text == "" {
		// A lock hid the body, so a claim of IMMUTABLE cannot be checked.
		f.Volatility, l.def.Partial = catalog.Volatile, true
	}
}
