package workload

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/parser"
)

// A header is the row that names an export's columns.
type header struct {
	separator rune
	names     []string
	// line is its number, and end the offset of the next one.
	line, end int
}

const (
	// maxTitleLines is how many lines may stand above a header.
	maxTitleLines = 20
	// noSeparator keeps the commas and semicolons of a lone column's statements.
	noSeparator = '\x1f'
)

// columnName tells a header's first cell from the start of "select id, query, calls".
var columnName = regexp.MustCompile(`^\w*$`)

// findHeader looks below the first line that is not blank only if the text is known to be an export.
func findHeader(text string, known bool) (h header, found bool) {
	for line := range strings.Lines(text) {
		h.line, h.end = h.line+1, h.end+len(line)
		for _, h.separator = range []rune{noSeparator, ',', ';', '\t'} {
			names, err := newReader(line, h.separator).Read()
			for i, name := range names {
				names[i] = strings.ToLower(strings.TrimSpace(name))
			}
			if err == nil && slices.Contains(names, "query") && (known || columnName.MatchString(names[0])) {
				h.names = names
				return h, true
			}
		}
		if h.line > maxTitleLines || !known && strings.TrimSpace(line) != "" {
			break
		}
	}
	return h, false
}

func newReader(text string, separator rune) *csv.Reader {
	r := csv.NewReader(strings.NewReader(text))
	r.Comma, r.FieldsPerRecord, r.TrimLeadingSpace = separator, -1, separator != '\t'
	return r
}

// cell returns "" if the export or the row lacks the column.
func (h *header) cell(row []string, name string) string {
	if i := slices.Index(h.names, name); i >= 0 && i < len(row) {
		return strings.TrimSpace(row[i])
	}
	return ""
}

const howToQuote = `put a query in "quotes", and double the quotes inside it`

// readRows joins the rows that have the same query, as those of several users do.
func (h *header) readRows(text string, s parser.Syntax) (statements []Statement, _ error) {
	r, seen := newReader(text[h.end:], h.separator), map[string]int{}
	var total int64
	for {
		row, err := r.Read()
		if errors.Is(err, io.EOF) {
			return statements, nil
		} else if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, fmt.Errorf("line %d has a stray or missing quote: %s", h.line+malformed.StartLine, howToQuote)
		}
		line, _ := r.FieldPos(0)
		st, err := h.statement(row, s)
		if st.Line, total = h.line+line, total+st.Calls; err == nil && total < 0 {
			err = errors.New("the calls add up to more than can be counted")
		}
		switch i, again := seen[st.Source]; {
		case err != nil:
			return nil, fmt.Errorf("line %d: %w", st.Line, err)
		case again:
			statements[i].Calls += st.Calls
		case st.Text != "":
			seen[st.Source], statements = len(statements), append(statements, st)
		}
	}
}

// statement returns one without a Text for a row without a query.
func (h *header) statement(row []string, s parser.Syntax) (st Statement, err error) {
	if len(row) > len(h.names) && strings.TrimSpace(strings.Join(row[len(h.names):], "")) != "" {
		return st, fmt.Errorf("the row has %d cells, and the header %d: %s, and write calls in plain digits", len(row), len(h.names), howToQuote)
	}
	st.Source = strings.TrimRight(h.cell(row, "query"), "; \t\r\n")
	if st.Text, _ = parser.Trim(st.Source, s); st.Text == "" {
		return st, nil
	}
	if st.Calls = 1; slices.Contains(h.names, "calls") {
		st.Calls, err = parseCalls(h.cell(row, "calls"))
	}
	return st, err
}

var (
	// wholeNumber allows groups of digits, and a fraction of zeros that cannot be taken for one.
	wholeNumber = regexp.MustCompile(`^(\d+|[1-9]\d{0,2}(?:(?:,\d{2,3})*,\d{3}|(?:\.\d{3})+|(?:['’\p{Zs}]\d{3})+))(?:[.,]00?)?$`)
	// scientific is how a spreadsheet saves a number that is wider than its column.
	scientific = regexp.MustCompile(`^\d(?:[.,]\d+)?[eE]\+?\d+$`)
	notDigit   = regexp.MustCompile(`\D`)
)

// parseCalls can take 1.234 and 1,234 alike, since a count has no fraction.
func parseCalls(cell string) (int64, error) {
	if match := wholeNumber.FindStringSubmatch(cell); match != nil {
		if n, err := strconv.ParseInt(notDigit.ReplaceAllString(match[1], ""), 10, 64); err == nil {
			return n, nil
		}
	}
	if x, err := strconv.ParseFloat(strings.Replace(cell, ",", ".", 1), 64); err == nil && scientific.MatchString(cell) && x < math.MaxInt64 {
		return int64(math.Round(x)), nil
	}
	return 0, fmt.Errorf("calls is %.30q: want a whole number, such as 1200", cell)
}
