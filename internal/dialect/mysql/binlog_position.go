package mysql

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/freshsql/freshsql/internal/clock"
	"github.com/freshsql/freshsql/internal/dialect"
)

// A commit is logged first, and shows a moment later, or much later behind a slow disk
// or replica. So the log's end alone is not enough, since it allows:
//
//  1. writer: is logged
//  2. reader: finds the log longer, drops its result, and stores the old rows again
//  3. writer: shows, and the log stays as it is
//
// Each flavor therefore also finds out whether a commit is on its way.
// TestBinaryLog holds one between steps 1 and 3.
type position struct {
	asked clock.Time
	// logged is how many commits it would take at least to come here from a reset.
	logged uint64
	// progress is even. It is as dialect.Snapshot has it, when none is on its way.
	progress uint64
	// ahead is set if progress includes one that may be on its way, and behind if it lacks one.
	ahead, behind bool
}

// fastestCommit is less than any server takes for each.
const fastestCommit = 5 * time.Microsecond

func (l *binlog) latest() position {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.last
}

func (l *binlog) Snapshot(ctx context.Context, c dialect.Conn) (dialect.Snapshot, error) {
	last := l.latest()
	p, err := l.read(l, ctx, c)
	if err != nil {
		return dialect.Snapshot{}, err
	}
	if p.progress < last.progress || l.step > 0 && p.logged < last.logged {
		return dialect.Snapshot{}, dialect.ErrOtherLog
	}
	// A short log may have been reset, and have grown as long again.
	if uint64((clock.Now()-last.asked)/fastestCommit) > last.logged {
		if resets, err := readResets(ctx, c); err != nil {
			return dialect.Snapshot{}, err
		} else if resets != l.resets {
			return dialect.Snapshot{}, dialect.ErrOtherLog
		}
	}
	l.mu.Lock()
	if p.asked > l.last.asked {
		l.last = p
	}
	l.mu.Unlock()
	s := dialect.Snapshot{Progress: p.progress, Lagging: p.ahead || p.behind}
	if p.ahead {
		s.Progress--
	} else if p.behind {
		s.Progress++
	}
	return s, nil
}

var errBadPosition = errors.New("the binary log's position has an unknown form")

// readGTIDs relies on a transaction owning its GTID from before it shows until it is listed as executed.
func (l *binlog) readGTIDs(ctx context.Context, c dialect.Conn) (position, error) {
	p := position{asked: clock.Now()}
	row, err := c.Row(ctx, 3, "select "+l.runSQL+", @@global.gtid_owned, @@global.gtid_executed limit 1")
	if err != nil {
		return p, err
	} else if row[0] != l.run {
		return p, dialect.ErrOtherLog
	}
	p.logged, err = countGTIDs(row[2])
	p.progress, p.behind = 2*p.logged, row[1] != ""
	return p, err
}

// countGTIDs takes a set such as "uuid:1-5:7:tag:1-2,uuid:3". No tag starts with a digit.
func countGTIDs(set string) (count uint64, _ error) {
	for source := range strings.SplitSeq(set, ",") {
		for _, interval := range strings.Split(source, ":")[1:] {
			if interval == "" || interval[0] > '9' {
				continue
			}
			from, to, isRange := strings.Cut(interval, "-")
			if !isRange {
				to = from
			}
			numbers, err := parseNumbers(from, to)
			if err != nil || numbers[1] < numbers[0] {
				return 0, errBadPosition
			}
			count += numbers[1] - numbers[0] + 1
		}
	}
	return count, nil
}

func parseNumbers(texts ...string) ([]uint64, error) {
	numbers := make([]uint64, len(texts))
	for i, text := range texts {
		var err error
		if numbers[i], err = strconv.ParseUint(text, 10, 63); err != nil {
			return nil, errBadPosition
		}
	}
	return numbers, nil
}

// readOffset relies on a transaction counting as ongoing from before it is logged until it shows.
func (l *binlog) readOffset(ctx context.Context, c dialect.Conn) (position, error) {
	const offsetBits, largestCommit = 40, 256 // of those that could be so fast
	p := position{asked: clock.Now()}
	status, err := c.Query(ctx, l.showStatus)
	if err != nil {
		return p, err
	}
	ongoing, err := c.Query(ctx, "show session status where variable_name = 'Ongoing_anonymous_transaction_count' and "+l.runSQL+" = '"+l.run+"'")
	if err != nil {
		return p, err
	} else if len(status) != 1 || len(ongoing) != 1 {
		return p, dialect.ErrOtherLog
	}
	file := status[0][0]
	numbers, err := parseNumbers(file[strings.LastIndexByte(file, '.')+1:], status[0][1])
	if err != nil {
		return p, err
	}
	// RESET can start the log at any file, so only this one's length counts.
	p.progress, p.ahead = 2*(numbers[0]<<offsetBits+numbers[1]), ongoing[0][1] != "0"
	p.logged = numbers[1] / largestCommit
	return p, nil
}

// readMariaDB adds up two counts. Binlog_commits moves under the lock under which InnoDB
// shows commits, but lacks DDL. The GTIDs have that, and the tables of DDL stay locked until it shows.
func (l *binlog) readMariaDB(ctx context.Context, c dialect.Conn) (position, error) {
	p := position{asked: clock.Now()}
	rows, err := c.Query(ctx, "select lower(variable_name), variable_value, "+l.runSQL+`, @@gtid_binlog_state, @@gtid_slave_pos
		from information_schema.session_status where variable_name in ('binlog_commits', 'slaves_running') limit 2`)
	if err != nil {
		return p, err
	} else if len(rows) != 2 {
		return p, errBadPosition
	}
	status, row := map[string]string{rows[0][0]: rows[0][1], rows[1][0]: rows[1][1]}, rows[1]
	if row[2] != l.run {
		return p, dialect.ErrOtherLog
	}
	if l.unloggedReplica && status["slaves_running"] != "0" {
		return p, dialect.Unproven(`the server is a replica, so its log_slave_updates must be ON, and is "OFF"`)
	}
	if p.logged, err = sumSequences(row[3]); err != nil {
		return p, err
	}
	commits, err := parseNumbers(status["binlog_commits"])
	if err != nil {
		return p, err
	}
	p.progress = 2 * (p.logged + commits[0])
	if l.unloggedReplica { // it may have been one since the last question
		replicated, err := sumSequences(row[4])
		if p.progress += 2 * replicated; err != nil {
			return p, err
		}
	}
	if last := l.latest(); p.progress != last.progress || last.ahead {
		// XA COMMIT alone shows after it is counted, and is listed here until then.
		prepared, err := c.Query(ctx, "xa recover")
		p.ahead = len(prepared) > 0
		return p, err
	}
	return p, nil
}

// sumSequences adds up the last numbers of a list such as "0-1-57,0-2-12".
func sumSequences(gtids string) (sum uint64, _ error) {
	for gtid := range strings.FieldsFuncSeq(gtids, func(r rune) bool { return r == ',' }) {
		sequence, err := parseNumbers(gtid[strings.LastIndexByte(gtid, '-')+1:])
		if err != nil {
			return 0, err
		}
		sum += sequence[0]
	}
	return sum, nil
}
