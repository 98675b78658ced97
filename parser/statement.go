package parser

import "strings"

var (
	queryVerbs = setOf("select with values table (")
	dmlVerbs   = setOf("insert update delete replace merge")
	ddlVerbs   = setOf("create alter drop grant revoke comment rename reassign security import")
	// harmlessVerbs change neither a table nor what a later statement means.
	harmlessVerbs = setOf("listen unlisten notify deallocate fetch move close checkpoint help handler checksum kill reindex")
	explainable   = setOf("select with values table insert update delete replace merge create declare execute refresh pragma")
	// scopeWords name the objects whose change can alter how a session resolves names.
	scopeWords = setOf("schema database role user grant revoke")
)

// classify handles one statement that a client sends.
func (p *parser) classify(ts tokens) {
	if ts.word(0) == "{" { // ODBC's {call f()}
		ts = ts[1:]
	}
	verb := ts.word(0)
	p.Query, p.DML = false, false
	switch {
	case queryVerbs[verb], verb == "from" && p.Dialect == Generic:
		p.query(ts)
	case dmlVerbs[verb]:
		p.write(ts)
		p.DML = true
	case ddlVerbs[verb]:
		p.define(ts)
	case harmlessVerbs[verb]:
		// This also takes the cache's own statements.
		p.Session = p.Session || verb == "deallocate" && ts.word(len(ts)-1) == "all" && p.Dialect == Postgres
		p.Notifies = p.Notifies || verb == "notify"
	case p.transaction(ts), p.session(ts), p.command(ts):
	default:
		p.Opaque, p.Procedure = true, true
		return
	}
	if p.Verb == "" && verb != "(" {
		p.Verb = verb
	}
}

func (p *parser) query(ts tokens) {
	targets := p.targets
	p.Query = true
	p.scan(ts)
	if p.targets > targets {
		p.Query, p.DML = false, p.frames[0].writes
	}
}

// write scans a statement that must name a table to write.
func (p *parser) write(ts tokens) {
	targets := p.targets
	p.scan(ts)
	p.WritesAll = p.WritesAll || p.targets == targets
}

var (
	createModifiers = setOf("create drop or replace global local private")
	temporaryWords  = setOf("temp temporary volatile")
)

func (p *parser) define(ts tokens) {
	p.DDL = true
	temporary := temporaryWords[ts.word(ts.skip(0, createModifiers))]
	p.Commits = p.Commits || p.Dialect == MySQL && !temporary
	if ts.word(0) == "create" && (temporary || p.namesTemporarySchema(ts)) {
		p.Temporary = true
	}
	if p.Dialect == Generic {
		p.Session = p.Session || ts.word(1) == "session"
	} else if p.Dialect != SQLite && ts[:min(len(ts), 2)].find(scopeWords) >= 0 {
		p.Session = true
	}
}

// namesTemporarySchema looks for pg_temp.x, SQLite's temp.x and SQL Server's #x.
func (p *parser) namesTemporarySchema(ts tokens) bool {
	for i, t := range ts {
		schema := strings.HasPrefix(t.text, "pg_temp") ||
			strings.EqualFold(t.text, "temp") && (p.Dialect == SQLite || p.Dialect == Generic)
		if schema && ts.word(i+1) == "." || p.Dialect == Generic && ts.word(i) == "#" && ts.at(i+1).isName() {
			return true
		}
	}
	return false
}

// command handles the remaining statements, and reports whether it knew this one.
func (p *parser) command(ts tokens) bool {
	switch ts.word(0) {
	case "truncate", "refresh":
		p.Commits = p.Commits || p.Dialect == MySQL
		p.write(ts)
	case "copy":
		p.WritesAll = p.WritesAll || p.Dialect != Postgres
		p.scan(withoutDestination(ts))
	case "load":
		p.load(ts)
	case "call":
		p.Procedure = true
		p.Opaque = p.Opaque || p.Dialect == Generic
		p.scan(ts)
	case "do":
		p.anonymousBlock(ts)
	case "declare": // a cursor's query runs before its transaction ends
		p.Opaque = p.Opaque || p.Dialect != Postgres
		p.scan(ts)
	case "show":
		if i := ts.find(whereWord); i >= 0 { // MySQL's may call a function
			p.scan(ts[i:])
		}
	case "prepare":
		p.noteTemporaryText(ts)
	case "execute":
		p.Opaque, p.Procedure = true, true
		p.noteTemporaryText(ts)
	case "explain", "describe", "desc", "analyze", "analyse":
		p.explain(ts)
	default:
		return p.maintain(ts)
	}
	return true
}

// withoutDestination drops what follows the query of COPY (query) TO.
func withoutDestination(ts tokens) tokens {
	for i := len(ts) - 1; i > 0 && ts.word(1) == "("; i-- {
		if ts.are(i-1, ")", "to") {
			return ts[:i]
		}
	}
	return ts
}

var (
	whereWord    = setOf("where")
	analyzeWords = setOf("analyze analyse")
	fullWord     = setOf("full")
)

func (p *parser) maintain(ts tokens) bool {
	switch ts.word(0) {
	case "vacuum": // rewriting a table renumbers or reorders its rows
		p.WritesAll = p.WritesAll || p.Dialect != Postgres || ts.find(fullWord) >= 0
	case "cluster", "optimize", "repair":
		p.WritesAll = true
	case "flush":
		p.DDL = p.DDL || p.Dialect != MySQL || ts.word(1) == "privileges"
	case "lock", "unlock":
		if p.Dialect == MySQL && strings.HasPrefix(ts.word(1), "table") {
			p.control(map[string]ControlOp{"lock": LockTables, "unlock": UnlockTables}[ts.word(0)], "")
		}
	case "check":
	default:
		return false
	}
	p.Commits = p.Commits || p.Dialect == MySQL
	return true
}

func (p *parser) load(ts tokens) {
	switch {
	case ts.word(1) == "data" || ts.word(1) == "xml":
		p.write(ts)
	case p.Dialect == Postgres: // a library
		p.Session = true
	default:
		p.WritesAll = true
	}
}

func (p *parser) anonymousBlock(ts tokens) {
	if p.Dialect == MySQL { // DO evaluates expressions
		p.scan(ts[1:])
		return
	}
	p.Opaque = true
	for _, t := range ts {
		if t.kind == tokenString {
			body := ParseBody(t.text, p.Syntax)
			p.DDL = p.DDL || body.DDL
			p.Session = p.Session || body.Session
			p.Temporary = p.Temporary || body.Temporary
		}
	}
}

// noteTemporaryText looks into dynamic SQL, since MySQL cannot be asked whether
// a connection has temporary tables.
func (p *parser) noteTemporaryText(ts tokens) {
	for _, t := range ts {
		if p.Dialect == MySQL && (t.kind == tokenString || t.kind == tokenQuoted) {
			p.Temporary = p.Temporary || strings.Contains(strings.ToLower(t.text), "temporary table")
		}
	}
}

// explain handles EXPLAIN and ANALYZE, which may run the statement that follows.
func (p *parser) explain(ts tokens) {
	i := ts.find(explainable)
	if i < 0 || ts.word(i) == "table" && analyzeWords[ts.word(0)] {
		p.Commits = p.Commits || p.Dialect == MySQL && analyzeWords[ts.word(0)]
		return
	}
	if p.Verb == "" {
		p.Verb = ts.word(0)
	}
	// MySQL may call functions while it plans, and SQLite obeys a pragma as it parses.
	runs := ts[:i].find(analyzeWords) >= 0 || p.Dialect == MySQL || ts.word(i) == "pragma"
	for ts.word(i-1) == "(" {
		i--
	}
	if runs {
		p.classify(ts[i:])
		p.Query, p.DML = false, false
	}
}
