package dialect

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
)

// A postgresText is a kind of definition that the server prints only while it
// holds a lock on each table that the definition names.
type postgresText struct {
	from, where string
	// owner, detail and text are SQL for the three arguments of add.
	owner, detail, text string
	// add gets an empty text if a lock is in the way.
	add func(owner, detail, text string)
}

// expressions reads the texts whose locks end as soon as they are printed.
func (l *postgresLoader) expressions() (readings []reading) {
	for _, t := range []postgresText{
		{"pg_trigger", "tgqual is not null and " + postgresFiring, "tgrelid", "tgtype", "pg_get_triggerdef(oid)", l.onRelation(addPostgresCondition)},
		{"pg_constraint", "contype = 'c' and conrelid <> 0", "conrelid", "''", "pg_get_expr(conbin, conrelid)", l.onRelation(addPostgresExpression)},
		{"pg_attrdef", postgresDefaultHasColumns, "adrelid", "''", "pg_get_expr(adbin, adrelid)", l.onRelation(addPostgresExpression)},
	} {
		readings = append(readings, t.reading("oid >= 16384 and "+t.where))
	}
	return readings
}

// lockingTexts may hold queries, whose locks last until a rollback.
func (l *postgresLoader) lockingTexts() []postgresText {
	return []postgresText{
		{"pg_rewrite", "ev_type = '1'", "ev_class", "''", "pg_get_viewdef(ev_class)", l.onRelation(addPostgresView)},
		{"pg_rewrite", "ev_type <> '1' and ev_enabled <> 'D'", "ev_class", "ev_type", "pg_get_ruledef(oid)", l.onRelation(addPostgresRule)},
		{"pg_policy", "(select relrowsecurity from pg_class c where c.oid = polrelid)", "polrelid", "''",
			"format('(%s) and (%s)', coalesce(pg_get_expr(polqual, polrelid), 'true'), coalesce(pg_get_expr(polwithcheck, polrelid), 'true'))",
			l.onRelation(addPostgresPolicy)},
	}
}

// bodies are locking texts too, but their SQL is an error before PostgreSQL 14.
func (l *postgresLoader) bodies() []postgresText {
	return []postgresText{{"pg_proc", "prosqlbody is not null", "oid", "''", "pg_get_function_sqlbody(oid)", l.addStandardBody}}
}

func (t postgresText) reading(where string) reading {
	text := "case when oid <> all (array(select objid from blocked)) then " + t.text + " end"
	return reading{
		selecting(t.from+" where "+where+" order by oid", t.owner, t.detail, text),
		eachRow(func(row []string) { t.add(row[0], row[1], row[2]) }),
	}
}

// postgresBlocked lists what depends on a table that is, or is about to be, locked against readers.
const postgresBlocked = `select distinct objid from pg_depend
	where refclassid = 'pg_class'::regclass and refobjid = any (array(
		select relation from pg_locks where locktype = 'relation' and mode = 'AccessExclusiveLock'
			and database = (select oid from pg_database where datname = current_database())))`

// postgresPage bounds the locks held at once: the server's lock table is small, and shared.
const postgresPage = 500

// loadPages reads texts a page at a time. The query for the first page also serves other readings.
func (l *postgresLoader) loadPages(ctx context.Context, c Conn, texts []postgresText, others []reading) error {
	var lists []string
	var paged []reading
	var count int
	for i, t := range texts {
		lists = append(lists, fmt.Sprintf("select %d, oid from %s where oid >= 16384 and %s", i, t.from, t.where))
		paged = append(paged, t.reading(fmt.Sprintf("oid = any (array(select id from page where list = %d))", i)))
	}
	paged = append(paged, reading{selecting("page", "id"), func(rows [][]string) { count = len(rows) }})
	for offset, readings := 0, slices.Concat(others, paged); ; offset, readings = offset+postgresPage, paged {
		with := fmt.Sprintf("with blocked as (%s),\npage (list, id) as (%s order by 1, 2 offset %d limit %d)\n",
			postgresBlocked, strings.Join(lists, " union all "), offset, postgresPage)
		rows, err := c.Query(ctx, with+unionOf("(%s)::text", readings))
		if err != nil {
			return err
		}
		if err := addUnion(rows, readings); err != nil || count < postgresPage {
			return err
		}
		if err := c.Exec(ctx, "rollback to unlocked"); err != nil {
			return err
		}
	}
}

func (l *postgresLoader) onRelation(add func(r *catalog.Relation, detail, text string)) func(owner, detail, text string) {
	return func(owner, detail, text string) {
		if r := l.relations[owner]; r != nil && r.Kind != catalog.System {
			l.def.Partial = l.def.Partial || text == ""
			add(r, detail, text)
		}
	}
}

func addPostgresView(r *catalog.Relation, _, text string) {
	r.Query = strings.TrimSuffix(strings.TrimSpace(text), ";")
}

var postgresRuleEvents = map[string]catalog.Events{"2": catalog.Update, "3": catalog.Insert, "4": catalog.Delete}

func addPostgresRule(r *catalog.Relation, event, text string) {
	r.Triggers = append(r.Triggers, catalog.Trigger{On: postgresRuleEvents[event], Body: text, Rule: true})
}

func addPostgresPolicy(r *catalog.Relation, _, text string) {
	if text == "" {
		// Nobody can say what the visible rows depend on.
		r.Kind, r.Hidden = catalog.Foreign, true
		return
	}
	r.Policies = append(r.Policies, text)
}

// addPostgresCondition adds a trigger's WHEN clause as a trigger of its own.
func addPostgresCondition(r *catalog.Relation, tgtype, text string) {
	const opening = " WHEN ("
	trigger := catalog.Trigger{On: postgresTriggerEvents(tgtype)}
	start, end := strings.Index(text, opening), strings.LastIndex(text, ") EXECUTE FUNCTION ")
	if 0 <= start && start < end {
		trigger.Body = "select " + text[start+len(opening):end]
	}
	r.Triggers = append(r.Triggers, trigger)
}

func addPostgresExpression(r *catalog.Relation, _, text string) {
	if text == "" {
		r.Hidden = true
		return
	}
	r.Expressions = append(r.Expressions, text)
}

func (l *postgresLoader) addStandardBody(oid, _, text string) {
	f := l.functions[oid]
	if f == nil {
		return
	}
	if f.Body = text; text == "" {
		// Without a body, an IMMUTABLE function would be taken at its word.
		f.Volatility, l.def.Partial = catalog.Volatile, true
	}
}
