package parser

import "strings"

var (
	firedWords = setOf("trigger rule")
	onWord     = setOf("on")
)

// withoutHeader drops the start of CREATE TRIGGER or CREATE RULE, up to its table.
func withoutHeader(ts tokens) tokens {
	if ts.word(0) != "create" || !hasBody(ts, Generic) && ts[:min(len(ts), 4)].find(firedWords) < 0 {
		return ts
	}
	kind := ts.find(firedWords)
	if kind < 0 {
		return ts
	}
	lead := onWord
	if ts.word(kind) == "rule" {
		lead = toWord
	}
	if table := ts.find(lead) + 1; table > 0 {
		return ts[table:]
	}
	return ts
}

// procedural handles the statements of a stored body that are not queries or DML.
func (p *parser) procedural(f *frame, word, next string) bool {
	// MySQL lets a statement follow any word, as the action of a handler.
	leads := p.leadsStatement() && p.ts.at(p.i+1).kind != tokenSymbol || next == ";"
	anywhere := leads || p.Dialect == MySQL
	switch word {
	case "execute":
		if next != "function" && next != "procedure" && p.Dialect != SQLite {
			p.Opaque = true
		}
	case "loop": // FOR r IN SELECT ... FROM t LOOP
		p.ctes.leave(f.scope)
		if p.Dialect == Postgres && next != "," && next != "(" {
			f.endTables()
		}
	case "create", "alter", "drop", "grant", "revoke":
		if p.ts.at(p.i+1).kind == tokenWord {
			p.defineInBody()
			return true
		}
	case "commit", "rollback", "start", "xa":
		if p.Dialect == MySQL && (word != "start" || next == "transaction") && next != "to" {
			p.control(Indefinite, "")
		}
	case "set":
		if anywhere && p.ts.word(p.i-1) != "character" {
			p.setInBody(f)
		}
		return true
	case "declare":
		for i := p.i + 1; p.ts.at(i).isName() && (i == p.i+1 || p.ts.word(i-1) == ","); i += 2 {
			p.variables = p.variables.with(p.ts[i].text)
		}
	case "prepare":
		p.noteTemporaryText(p.ts[p.i:min(len(p.ts), p.i+8)])
	default:
		return (leads || anywhere && word == "rename") && p.utility(word, next)
	}
	return false
}

func (p *parser) defineInBody() {
	const longestName = 12
	p.define(p.ts[p.i:min(len(p.ts), p.i+longestName)])
	p.Opaque = true // what it defines is not in the catalog
	for p.i+1 < len(p.ts) && p.ts.word(p.i+1) != ";" {
		p.i++
	}
}

// utility handles a body's statement by its first word.
func (p *parser) utility(word, next string) bool {
	switch {
	case word == "fetch", word == "move":
		if p.Dialect == Postgres { // the cursor may be the session's
			p.Unstable = strings.ToUpper(word)
		}
		if i := p.ts[p.i:min(len(p.ts), p.i+5)].find(copyDirections); i > 0 {
			p.i += i // its FROM names no table
		}
	case word == "rename" && next == "table", word == "comment" && next == "on", word == "security" && next == "label",
		word == "reassign" && next == "owned", word == "import" && next == "foreign":
		p.defineInBody()
	case p.Dialect != Postgres, next == ";":
		return false
	case word == "do" && (p.ts.at(p.i+1).kind == tokenString || next == "language"), word == "cluster":
		p.Opaque = true
	case word == "reset", word == "discard", word == "load":
		p.Session = true
	case word == "lock":
		p.Lock = "LOCK"
	case word == "notify", word == "listen", word == "unlisten", word == "open", word == "close", word == "analyze",
		word == "explain", word == "show":
		p.Unstable, p.Notifies = strings.ToUpper(word), p.Notifies || word == "notify"
	default:
		return false
	}
	return true
}

func (p *parser) setInBody(f *frame) {
	if p.Dialect != MySQL {
		p.Unstable = "SET"
		p.setting(p.ts[p.i:])
		return
	}
	f.endTables()
	f.clause = inAssignment
	p.assign()
}

// assign judges the target of a SET in MySQL. What is not a variable of the
// routine or the user, or a column of the new row, may be a setting.
func (p *parser) assign() {
	t := p.ts.at(p.i + 1)
	own := p.variables[t.text] || t.text == "new" || t.kind == tokenVariable && !strings.HasPrefix(t.text, "@@")
	if !own {
		p.Session = true
	}
	if own && t.kind == tokenVariable {
		p.noteTemporaryText(p.ts[p.i:min(len(p.ts), p.i+8)])
	}
}
