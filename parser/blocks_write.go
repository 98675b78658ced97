package parser

// A Write is what a block does to its target.
type Write struct {
	// Kind is Inserts, Updates or Deletes. An upsert has the first two.
	Kind Writes
	// Replaces is set if it deletes the rows that are in its way.
	Replaces bool
	// Outermost is set unless the write stands in a CTE.
	Outermost bool
	// Columns are those that an insert lists, and Rows its values. Rows is nil if
	// they come from a query, or are more than MaxList.
	Columns []string
	Rows    [][]Operand
	// Conflict lists the columns by which an upsert finds its row, if it names them.
	Conflict []string
	Set      []Assignment
	// Returning has the column of each item that an insert returns, "*", or "" for
	// any other expression.
	Returning []string
}

// An Assignment is one column of a SET.
type Assignment struct {
	Column, Value Operand
}

// write reads a write if one begins here.
func (p *outliner) write() bool {
	verb := p.word()
	if !dmlVerbs[verb] {
		return false
	}
	b, w := p.block(), &Write{Replaces: verb == "replace"}
	b.Write = w
	if p.i++; p.Dialect == MySQL {
		p.i = p.ts.skip(p.i, mysqlModifiers)
	} else if p.accept("or") {
		w.Replaces = p.name() == "replace"
	}
	switch verb {
	case "insert", "replace":
		p.insert(b)
	case "update":
		p.update(b)
	default:
		w.Kind = Deletes
		p.require(verb == "delete" && p.accept("from"))
		if p.entry(b); p.Dialect == Postgres && p.accept("using") {
			p.from(b)
		}
		p.where(b)
	}
	p.scan(nil)
	w.Outermost = p.i == len(p.ts)
	return true
}

func (p *outliner) update(b *Block) {
	b.Write.Kind = Updates
	if p.Dialect == MySQL {
		p.from(b)
	} else {
		p.entry(b)
	}
	p.require(p.accept("set"))
	p.assignments(b, &b.Write.Set)
	if p.accept("from") {
		p.from(b)
	}
	p.where(b)
}

func (p *outliner) assignments(b *Block, set *[]Assignment) {
	among := Range{0, 1}
	if p.Dialect == MySQL {
		among.To = len(b.Tables)
	}
	for more := true; more; more = p.accept(",") {
		var names []string
		column := Operand{Kind: ColumnOperand, Among: among}
		if p.word() == "(" {
			names = p.names()
		} else {
			for column.Text = p.name(); p.Dialect == MySQL && p.accept("."); {
				column.Schema, column.Qualifier, column.Text = column.Qualifier, column.Text, p.name()
			}
		}
		plain := p.accept("=") // and not an element or a field
		from := p.i
		p.scan(func() bool { return p.word() == "," || p.word() == "where" || p.atFrom() || p.endsClause() })
		for _, column.Text = range names {
			*set = append(*set, Assignment{Column: column})
		}
		switch {
		case names != nil:
		case plain && !p.failed:
			*set = append(*set, Assignment{column, p.operand(from, p.i)})
		default:
			*set = append(*set, Assignment{Column: column})
		}
	}
}

func (p *outliner) insert(b *Block) {
	w := b.Write
	w.Kind = Inserts
	p.accept("into")
	ref := p.tableName()
	if p.accept("as") {
		ref.Alias = p.name()
	}
	p.addTable(b, ref)
	switch {
	case p.ts.are(p.i, "(", ")"):
		p.i += 2
	case p.word() == "(" && !p.isQuery(p.i):
		w.Columns = p.names()
	}
	p.accept("overriding", "system", "value")
	switch {
	case p.accept("default", "values"):
		w.Rows = [][]Operand{nil}
	case p.accept("values"), p.accept("value"):
		p.rows(w)
	case p.accept("set"):
		var set []Assignment
		p.assignments(b, &set)
		w.Rows = [][]Operand{nil}
		for _, a := range set {
			w.Columns, w.Rows[0] = append(w.Columns, a.Column.Text), append(w.Rows[0], a.Value)
		}
	}
	if p.Dialect == MySQL && p.accept("as") {
		p.name()
	}
	if !p.closed() && !p.endsRows() { // a query gives the rows, or some of them
		w.Rows = nil
		p.scan(p.endsRows)
	}
	p.conflict(b)
	if p.accept("returning") {
		p.returning(w)
	}
	p.require(p.closed())
}

func (p *outliner) endsRows() bool { return p.word() == "on" || p.word() == "returning" }

func (p *outliner) rows(w *Write) {
	count := 0
	for more := true; more && p.require(p.word() == "("); more = p.accept(",") {
		open := p.i
		if p.brackets(); count < MaxList && !p.failed {
			w.Rows = append(w.Rows, p.list(open))
		}
		count++
	}
	if count > MaxList {
		w.Rows = nil
	}
}

func (p *outliner) conflict(b *Block) {
	w := b.Write
	switch {
	case p.accept("on", "duplicate", "key", "update"):
	case p.accept("on", "conflict"):
		if p.word() == "(" {
			for _, column := range p.list(p.i) {
				if column.Kind == ColumnOperand {
					w.Conflict = append(w.Conflict, column.Text)
				}
			}
		}
		p.scan(func() bool { return p.word() == "do" })
		if p.accept("do", "nothing") || !p.require(p.accept("do", "update", "set")) {
			return
		}
	default:
		return
	}
	w.Kind |= Updates
	p.assignments(b, &w.Set)
	p.scan(p.endsRows)
}

func (p *outliner) returning(w *Write) {
	if p.word() == "with" { // PostgreSQL 18 gives OLD other names here
		p.scan(nil)
		return
	}
	for more := true; more; more = p.accept(",") {
		from := p.i
		if p.scan(func() bool { return p.word() == "," }); p.failed {
			return
		}
		item, name := p.operand(from, p.i), ""
		switch {
		case p.ts.word(p.i-1) == "*":
			if name = "*"; p.i > from+1 { // the later items' positions are not known
				p.scan(nil)
				return
			}
		case item.Kind == ColumnOperand && item.Qualifier != "old":
			name = item.Text
		}
		w.Returning = append(w.Returning, name)
	}
}
