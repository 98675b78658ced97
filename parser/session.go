package parser

var (
	transactionNoise = setOf("work transaction tran")
	transactionModes = setOf(`work transaction tran isolation read deferred immediate exclusive concurrent
		deferrable not distributed`)
	chainWord = setOf("chain")
	toWord    = setOf("to")
	forWord   = setOf("for")
)

// isBlock tells a BEGIN that opens a block of code from one that opens a transaction.
func isBlock(ts tokens, d Dialect) bool {
	return ts.are(1, "not", "atomic") || d == Generic && len(ts) > 1 && !transactionModes[ts.word(1)]
}

// transaction handles transaction control, and reports whether the statement is any.
func (p *parser) transaction(ts tokens) bool {
	switch verb := ts.word(0); {
	case verb == "begin" && isBlock(ts, p.Dialect):
		p.Opaque, p.Procedure = true, true
		p.Temporary = p.Temporary || ts.find(temporaryWords) >= 0
	case verb == "begin", ts.are(0, "start", "transaction"):
		p.Commits = p.Commits || p.Dialect == MySQL
		p.control(Begin, "")
		p.isolation(ts)
	case ts.are(0, "commit", "prepared"):
		p.Opaque = true
	case ts.are(0, "rollback", "prepared"):
	case verb == "commit", verb == "end" && p.Dialect != MySQL && (len(ts) == 1 || p.Dialect != Generic || transactionNoise[ts.word(1)]):
		p.endTransaction(Commit, ts)
	case verb == "rollback", verb == "abort":
		p.rollback(ts)
	case verb == "savepoint", verb == "save" && p.Dialect == Generic:
		p.control(Savepoint, p.savepointName(ts))
	case verb == "release":
		p.control(Release, p.savepointName(ts))
	case ts.are(0, "prepare", "transaction") && ts.at(2).kind == tokenString:
		p.control(Rollback, "")
	case verb == "xa":
		p.WritesAll = p.WritesAll || ts.word(1) == "commit"
		if ts.word(1) != "recover" {
			p.control(Indefinite, "")
		}
	default:
		return false
	}
	// SQL Server needs no semicolon before the next statement.
	p.WritesAll = p.WritesAll || p.Dialect == Generic && ts.find(dmlVerbs) >= 0
	return true
}

func (p *parser) rollback(ts tokens) {
	// SQL Server's ROLLBACK TRAN x may name a savepoint.
	named := p.Dialect == Generic && len(ts) == 3 && transactionNoise[ts.word(1)]
	if named || ts.find(toWord) >= 0 {
		p.control(RollbackTo, p.savepointName(ts))
	} else {
		p.endTransaction(Rollback, ts)
	}
}

func (p *parser) endTransaction(op ControlOp, ts tokens) {
	p.control(op, "")
	if i := ts.find(chainWord); ts.word(i-1) == "and" {
		p.control(Begin, "")
	}
}

func (p *parser) savepointName(ts tokens) string { return Fold(p.Dialect, ts[len(ts)-1].text) }

// session handles statements that address the session, and reports whether this is one.
func (p *parser) session(ts tokens) bool {
	switch ts.word(0) {
	case "set":
		p.set(ts)
	case "reset":
		p.namedSetting(ts, false)
	case "discard", "use", "detach", "unset", "setuser", "revert":
		p.Session = true
	case "attach":
		p.Temporary = true
	case "pragma":
		p.pragma(ts)
	default:
		return false
	}
	return true
}

func (p *parser) set(ts tokens) {
	if i := ts.find(forWord); p.Dialect == MySQL && ts.word(1) == "statement" && i > 0 && ts.word(i+1) != "set" {
		p.Verb = "set" // MariaDB's SET STATEMENT x = 1 FOR ...
		p.classify(ts[i+1:])
		p.Query, p.DML = false, false
		return
	}
	p.setting(ts)
	if p.Dialect == MySQL {
		p.noteTemporaryText(ts)
		for _, t := range ts {
			p.Commits = p.Commits || isAnyOf(t.text, "autocommit", "@@autocommit", "password")
			// Without a scope these apply to the next transaction alone.
			p.Local = p.Local || isAnyOf(t.text, "@@tx_isolation", "@@transaction_isolation", "@@tx_read_only", "@@transaction_read_only")
		}
		if ts.word(1) != "password" {
			p.scan(ts[1:])
		}
	}
}

// setting judges how long a SET lasts. To MySQL, LOCAL means the session.
func (p *parser) setting(ts tokens) {
	switch scope := ts.word(1); {
	case scope == "transaction" && p.Dialect == MySQL:
		p.Local = true
	case scope == "transaction":
		p.isolation(ts)
	case scope == "constraints":
	default:
		p.namedSetting(ts, scope == "local" && p.Dialect == Postgres && ts.word(2) != ".")
	}
}

// reportingPragmas take an argument, but set nothing.
var reportingPragmas = setOf(`table_info table_xinfo table_list index_info index_xinfo index_list foreign_key_list
	foreign_key_check integrity_check quick_check wal_checkpoint optimize incremental_vacuum`)

func (p *parser) pragma(ts tokens) {
	i := 1
	if ts.word(2) == "." {
		i = 3
	}
	name := ts.at(i).text
	// Elsewhere than in SQLite, a pragma without an argument may be a switch.
	if reportingPragmas[name] || len(ts) == i+1 && p.Dialect == SQLite {
		return
	}
	p.Session = true
	p.DDL = p.DDL || name == "writable_schema" || name == "schema_version"
}
