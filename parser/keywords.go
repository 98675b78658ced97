package parser

import "strings"

// keyword handles an unquoted word. It returns false for one that may be a name.
func (p *parser) keyword(word string) bool {
	next := p.ts.word(p.i + 1)
	if next == "." && p.isPart(p.i+2) && word != "from" && word != "join" {
		return false
	}
	f := p.top()
	if p.reserved(f, word, next) {
		return true
	}
	if f.table {
		return p.beforeTable(f, word, next)
	}
	return p.unreserved(f, word, next) || p.writeVerb(f, word, next) || p.state(f, word, next) ||
		p.body && p.procedural(f, word, next)
}

// takesFrom lists the functions with a FROM among their arguments.
var takesFrom = setOf("extract substring substr mid trim overlay")

// reserved handles the words that no dialect accepts as a bare name.
func (p *parser) reserved(f *frame, word, next string) bool {
	switch word {
	case "select":
		f.endTables()
		if takesFrom[f.call.Name] {
			p.doubt = true
		}
	case "from":
		p.from(f)
	case "join":
		if p.ts.word(p.i-1) != "for" { // MySQL's USE INDEX FOR JOIN
			f.using = false
			f.expectTable()
		}
	case "on":
		if f.clause == inFrom {
			f.clause = inCondition
		}
	case "using":
		p.using(f)
	case "where", "having", "limit", "union":
		f.endTables()
	case "group", "order":
		if next == "by" && p.ts.word(p.i-1) != "for" {
			f.endTables()
			p.i++
		}
	case "into":
		p.into(f, next)
	case "table":
		f.table = f.table || p.isPart(p.i+1)
	case "as":
		p.label()
	case "in":
		f.table = p.Dialect == SQLite && p.isPart(p.i+1) // x IN t
		p.operators("=", "<>")
	case "case", "distinct":
		p.operators("=")
	case "default":
		if next == "(" && p.Dialect == MySQL { // a column's default may be a clock
			p.Unstable = word
		}
	case "and", "or", "not", "is", "null", "when", "then", "else", "all":
	default:
		return false
	}
	return true
}

func (p *parser) from(f *frame) {
	compares := p.ts.are(p.i-2, "is", "distinct") || p.ts.are(p.i-3, "is", "not", "distinct")
	if !compares && !takesFrom[f.call.Name] {
		f.aliases = false
		f.expectTable()
	}
}

func (p *parser) using(f *frame) {
	p.operators("=")
	if f.using {
		f.using, f.aliases = false, false
		f.expectTable()
	}
}

// into handles SELECT INTO: the verbs that write consume their own INTO.
func (p *parser) into(f *frame, next string) {
	f.endTables()
	if p.body {
		return
	}
	p.Query = false
	if p.Dialect != MySQL {
		p.DDL = true
		name := p.ts.skip(p.i+1, createModifiers)
		p.Temporary = p.Temporary || temporaryWords[p.ts.word(name)] || next == "#" ||
			p.namesTemporarySchema(p.ts[p.i:min(len(p.ts), p.i+4)])
	}
}

// beforeTable handles a word that stands where a table must, and is none.
func (p *parser) beforeTable(f *frame, word, next string) bool {
	switch word {
	case "only":
		return p.Dialect == Postgres || p.Dialect == Generic
	case "lateral":
		return p.Dialect != SQLite && (p.Dialect != MySQL || next == "(")
	case "rows":
		return next == "from"
	case "oj":
		return p.ts.word(p.i-1) == "{"
	case "with":
		return p.with()
	case "values":
		if (next == "(" || next == "row") && (f.target == 0 || p.Dialect != Postgres) { // where it can name a table
			f.endTables()
			return true
		}
	case "dual":
		f.table = p.Dialect != MySQL
		return !f.table
	}
	if p.isClock(word) {
		f.table, p.Clock = false, word
	}
	return !f.table
}

// unreserved handles words that shape a clause, but may also be aliases. Ending
// a list of tables too early would lose the rest, so each needs its context.
func (p *parser) unreserved(f *frame, word, next string) bool {
	switch word {
	case "with":
		return p.with()
	case "straight_join":
		if f.clause == inFrom || f.clause == inCondition {
			f.table = p.Dialect == MySQL
		}
		return p.Dialect == MySQL
	case "except", "intersect":
		if next == "values" || next == "all" || next == "distinct" {
			f.endTables()
			return true
		}
	case "window":
		if p.ts.are(p.i+2, "as", "(") {
			f.endTables()
			return true
		}
	case "set", "returning":
		if f.writes && next != "," {
			f.endTables()
			return true
		}
	case "glob", "match":
		p.sqliteOperator(word)
	case "like", "ilike":
		p.sqliteOperator(word)
		p.operators("~~", "!~~", "~~*", "!~~*")
	case "similar":
		p.operators("~", "!~")
	case "between":
		p.operators("<", "<=", ">", ">=")
	case "nullif", "natural":
		p.operators("=")
	case "regexp": // SQLite calls a function of the application's
		if p.Dialect == SQLite {
			p.mention(Mention{Name: word, Role: Call, Args: 2})
		}
	}
	return false
}

// beforeOperand lists words after which a name is no operator.
var beforeOperand = setOf("select distinct where by and or on when then else , ( =")

// sqliteOperator notes the function that stands behind an operator, since an
// application can replace it.
func (p *parser) sqliteOperator(name string) {
	if p.Dialect == SQLite && !beforeOperand[p.ts.word(p.i-1)] {
		p.mention(Mention{Name: name, Role: Operator})
	}
}

func (p *parser) isClock(word string) bool {
	switch word {
	case "current_date", "current_time", "current_timestamp":
		return true
	case "localtime", "localtimestamp":
		return p.Dialect != SQLite
	case "utc_date", "utc_time", "utc_timestamp", "sysdate":
		return p.Dialect == MySQL || p.Dialect == Generic
	case "systimestamp":
		return p.Dialect == Generic
	}
	return false
}

// state handles the words by which a query depends on more than its tables.
func (p *parser) state(f *frame, word, next string) bool {
	switch word {
	case "for":
		return p.portion(f) || p.lockingClause(f, next)
	case "lock":
		if p.ts.are(p.i+1, "in", "share") {
			p.Lock = "LOCK IN SHARE MODE"
		}
	case "next", "previous":
		if p.ts.are(p.i+1, "value", "for") {
			p.Unstable = strings.ToUpper(word) + " VALUE FOR"
		}
	case "tablesample", "sql_calc_found_rows", "sql_no_cache":
		p.Unstable = strings.ToUpper(word)
	case "current":
		if p.Dialect == Generic && (next == "date" || next == "time" || next == "timestamp") { // Db2
			p.Clock = word + " " + next
		}
	}
	if p.Dialect == Generic {
		p.foreignWord(f, word)
	}
	if p.isClock(word) {
		p.Clock = word
		return true
	}
	return false
}

// foreignWord knows a few keywords of databases that have no dialect here.
func (p *parser) foreignWord(f *frame, word string) {
	switch word {
	case "updlock", "xlock", "holdlock", "tablock", "tablockx", "nolock", "readpast":
		p.Lock = strings.ToUpper(word)
	case "sample":
		if f.clause == inFrom || p.ts.word(p.i-1) == "using" {
			p.Unstable = "SAMPLE"
		}
	case "exec", "execute", "create", "drop", "alter":
		p.Opaque = true
	}
}

func (p *parser) lockingClause(f *frame, next string) bool {
	switch {
	case next == "system_time":
		p.Unstable = "FOR SYSTEM_TIME"
		return true
	case next == "update", next == "share" && p.ts.word(p.i+2) != "in":
		p.i++
	case p.ts.are(p.i+1, "key", "share"):
		p.i += 2
	case p.ts.are(p.i+1, "no", "key", "update"):
		p.i += 3
	default:
		return false
	}
	p.Lock = "FOR " + strings.ToUpper(p.ts[p.i].text)
	f.endTables()
	return true
}
