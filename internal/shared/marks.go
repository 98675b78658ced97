package shared

import (
	"hash/crc32"
	"maps"
	"strconv"
	"strings"

	"github.com/freshsql/freshsql/internal/catalog"
	"github.com/freshsql/freshsql/invalidate"
)

// A mark is a counter's name on a board. Its first letter is its kind. Servers of
// different releases read each other's marks, so these letters may never change.
const (
	allWritten   = "W"
	allPurged    = "P"
	tableWritten = "w" // then the schema, a zero byte and the table
	tablePurged  = "p"
	// statementPurged is followed by the statement's hash.
	statementPurged = "s"
	// answerLeft says that a watch has stopped giving an answer. Should it give that
	// one again, the shared results from before stay dead.
	answerLeft = "a"
)

func tableMarks(kind string, tables []catalog.Name) []string {
	marks := make([]string, len(tables))
	for i, table := range tables {
		marks[i] = kind + table.Schema + "\x00" + table.Name
	}
	return marks
}

func statementMark(hash uint32) string { return statementPurged + strconv.FormatUint(uint64(hash), 10) }

// answerMarks folds the answers, which have no end, into a few thousand marks. The
// answer "*" has a mark of its own.
func answerMarks(answers []string) []string {
	marks := make([]string, len(answers))
	for i, answer := range answers {
		if marks[i] = answerLeft + answer; answer != "*" {
			marks[i] = answerLeft + strconv.Itoa(int(crc32.ChecksumIEEE([]byte(answer))%4096))
		}
	}
	return marks
}

func marksOf(r invalidate.Report) []string {
	switch {
	case r.Statement != nil:
		return []string{statementMark(*r.Statement)}
	case r.All && r.Purge:
		return []string{allPurged}
	case r.All:
		return []string{allWritten}
	case r.Purge:
		return tableMarks(tablePurged, r.Tables)
	}
	return tableMarks(tableWritten, r.Tables)
}

// reportOf undoes marksOf. A mark of an unknown kind purges everything. One of an
// answer is no report, since local results go by this process's own watches.
func reportOf(mark string) (r invalidate.Report, ok bool) {
	kind, subject := mark[:min(len(mark), 1)], mark[min(len(mark), 1):]
	r.Purge = kind != tableWritten && kind != allWritten
	if hash, err := strconv.ParseUint(subject, 10, 32); kind == statementPurged && err == nil {
		r.Statement = new(uint32(hash))
	} else if r.All = kind != tableWritten && kind != tablePurged; !r.All {
		schema, table, _ := strings.Cut(subject, "\x00")
		r.Tables = []catalog.Name{{Schema: schema, Name: table}}
	}
	return r, kind != answerLeft
}

// An outbox holds the marks that the store is not known to have.
type outbox struct {
	// marks maps each to the serial of its last noting.
	marks  map[string]uint64
	serial uint64
}

func (o *outbox) add(marks []string) {
	const limit = 2048
	if len(o.marks)+len(marks) > limit {
		o.marks, marks = nil, []string{allPurged}
	}
	if o.marks == nil {
		o.marks = map[string]uint64{}
	}
	o.serial++
	for _, mark := range marks {
		o.marks[mark] = o.serial
	}
}

// sent forgets the marks that have not been noted again since serial.
func (o *outbox) sent(serial uint64) {
	maps.DeleteFunc(o.marks, func(_ string, noted uint64) bool { return noted <= serial })
}
