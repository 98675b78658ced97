package parser

// beforeRead lists the words after which a field of NEW is only read.
var beforeRead = setOf("if elsif elseif when where and or not = <> != < > <= >= + - * / ||")

// AssignedFields returns the fields of NEW that the body of a trigger may assign. It
// sets all if the body may assign the whole row, or return another.
func AssignedFields(body string, s Syntax) (fields []string, all bool) {
	var ts tokens
	l := lexer{Syntax: s, text: body}
	for t := l.token(); t.kind != tokenEnd; t = l.token() {
		ts = append(ts, t)
	}
	// Inside brackets NEW is only read, except by INTO and by a routine's OUT parameters.
	anywhere, depth := ts.find(setOf("call")) >= 0, 0
	for i, t := range ts {
		switch word, before := ts.word(i), ts.word(i-1); {
		case word == "(":
			depth++
		case word == ")":
			depth--
		case word == "into" && depth > 0:
			anywhere = true
		case word == "return" && !ts.are(i+1, "new", ";") && !ts.are(i+1, "null", ";"):
			return nil, true
		case !t.isName() || t.text != "new", before == "return":
		case !anywhere && (beforeRead[before] || depth > 0 && s.Dialect != MySQL): // MariaDB's functions have OUT parameters too
		case ts.word(i+1) == "." && ts.at(i+2).isName():
			fields = append(fields, ts[i+2].text)
		default:
			return nil, true
		}
	}
	return fields, l.doubt
}

// A Stamp is the one statement of an SQLite trigger that updates rows like the one that
// has just been written: UPDATE Table SET Columns WHERE Key = NEW.Key.
type Stamp struct {
	Table, Key string
	Columns    []string
}

// ParseStamp reads the definition of a trigger, as SQLite stores it.
func ParseStamp(definition string) (stamp Stamp, ok bool) {
	l := lexer{Syntax: Syntax{Dialect: SQLite}, text: definition}
	from, to := 0, 0
	for i, t := 0, l.token(); t.kind != tokenEnd; i, t = i+1, l.token() {
		if i == 3 && t != (token{"after", tokenWord}) {
			return stamp, false
		}
		if to = l.start; from == 0 && t == (token{"begin", tokenWord}) {
			from = l.pos
		}
	}
	o, err := ParseOutline(definition[from:max(from, to)], l.Syntax)
	if err != nil || o.Blocks == nil {
		return stamp, false
	}
	b := o.Blocks[0]
	if b.Write == nil || b.Write.Kind != Updates || b.Write.Replaces || len(b.Tables) != 1 || b.Filters == nil {
		return stamp, false
	}
	stamp.Table = b.Tables[0].Name
	for _, set := range b.Write.Set {
		stamp.Columns = append(stamp.Columns, set.Column.Text)
	}
	isRow := func(name string) bool { return name == "new" || name == "old" }
	for _, c := range b.Filters[0].Comparisons {
		if c.Operator == "=" && c.Left.Text == c.Right.Text && isRow(c.Left.Qualifier) != isRow(c.Right.Qualifier) && c.Right.Kind == ColumnOperand {
			stamp.Key = c.Left.Text
		}
	}
	return stamp, stamp.Key != "" && !isRow(stamp.Table)
}
