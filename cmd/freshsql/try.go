package main

import (
	"cmp"
	"context"
	"database/sql"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/parser"
)

func newTry() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try [DSN] FILE",
		Short: "Time a file of statements with and without the cache",
		Long: `Run each read of a file without the cache and through it, and compare times and rows.
A statement that may write, lock or draw from a sequence is explained but never run,
and so is one with placeholders. With - for FILE it is read from standard input.`,
		Example: `  freshsql try postgres://app@db/shop queries.sql`,
		RunE:    withPools("FILE", fileArgument, try),
	}
	cmd.Flags().Bool("json", false, "print JSON")
	cmd.Flags().Duration("timeout", time.Minute, "give up on one run of a statement after this long")
	return cmd
}

func fileArgument(cmd *cobra.Command, path string) (string, error) {
	if path == "-" {
		return readText(cmd.InOrStdin())
	}
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readText(file)
}

// A trial is what became of one statement.
type trial struct {
	Line      int    `json:"line"`
	Statement string `json:"statement"`
	source    string
	freshsql.Explanation
	// Ran is set if the statement was run, and Hit if the cache then answered it.
	Ran  bool `json:"ran"`
	Hit  bool `json:"hit"`
	Rows int  `json:"rows"`
	// Bare and Cached are medians.
	Bare   time.Duration `json:"bare_ns,omitempty"`
	Cached time.Duration `json:"cached_ns,omitempty"`
	// Equal is "yes", "reordered" or "no".
	Equal string `json:"equal,omitempty"`
	// Note says why it did not run, or did not hit.
	Note  string `json:"note,omitempty"`
	Error string `json:"error,omitempty"`
}

func try(cmd *cobra.Command, p *pools, text string) error {
	timeout, _ := cmd.Flags().GetDuration("timeout")
	if timeout <= 0 {
		return usageError(cmd, "--timeout must be above zero")
	}
	script := parser.Script(text, p.syntax)
	trials := make([]trial, len(script))
	progress := startProgress(cmd.ErrOrStderr(), len(script))
	var err error
	for i, statement := range script {
		progress.at.Store(int64(i + 1))
		t := &trials[i]
		t.Line, t.Statement, t.source = statement.Line, statement.Text, statement.Source
		// This fails for a lost connection or an interrupt, never for the statement.
		if t.Explanation, err = p.cache.Explain(cmd.Context(), t.source); err != nil {
			trials = trials[:i]
			break
		}
		if failure := p.run(cmd.Context(), t, timeout); failure != nil {
			t.Error = failure.Error()
		}
		if !t.Cacheable && !t.ReadOnly && strings.Contains(t.Statement, "\u00a0") {
			t.Why += "; it holds a no-break space (U+00A0), which SQL takes for a letter"
		}
	}
	progress.stop()
	if len(trials) == 0 {
		return err
	}
	return cmp.Or(printReport(cmd, trials, func(w io.Writer) error { return printTrials(w, trials) }), err, cmd.Context().Err())
}

func (p *pools) run(ctx context.Context, t *trial, timeout time.Duration) error {
	switch {
	case !t.ReadOnly:
		return nil
	case parser.Parse(t.Statement, p.syntax).Placeholders > 0:
		t.Note = "not run: its placeholders have no values"
		return nil
	}
	if err := p.runReadOnly(ctx, t.source, timeout); err != nil {
		return err
	}
	if _, err := fetch(ctx, p.cached, t.source, timeout); err != nil {
		return err
	}
	return p.measure(ctx, t, timeout)
}

// runReadOnly lets the database refuse a write that the catalog did not show, as in a
// function that is wrongly declared pure. It also warms the database's own caches.
func (p *pools) runReadOnly(ctx context.Context, query string, timeout time.Duration) error {
	tx, err := p.bare.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // nothing was written
	_, err = fetch(ctx, tx, query, timeout)
	return err
}

// measure takes the two pools in turn, so that both meet the same load.
func (p *pools) measure(ctx context.Context, t *trial, timeout time.Duration) error {
	const rounds, enough = 9, time.Second
	before, began := p.cache.Stats(), time.Now()
	var bareTimes, cachedTimes []time.Duration
	var bare, cached digest
	for len(bareTimes) == 0 || len(bareTimes) < rounds && time.Since(began) < enough {
		var err error
		if bare, err = fetch(ctx, p.bare, t.source, timeout); err != nil {
			return err
		}
		if cached, err = fetch(ctx, p.cached, t.source, timeout); err != nil {
			return err
		}
		bareTimes, cachedTimes = append(bareTimes, bare.took), append(cachedTimes, cached.took)
	}
	after := p.cache.Stats()
	t.Ran, t.Hit, t.Rows, t.Equal = true, after.Hits > before.Hits, bare.rows, bare.compare(cached)
	t.Bare, t.Cached = median(bareTimes), median(cachedTimes)
	if t.Cacheable && !t.Hit {
		why, remedy := freshsql.DescribeReason(cmp.Or(mostIncreased(before.BypassesByReason, after.BypassesByReason), mostIncreased(before.MissesByReason, after.MissesByReason)))
		t.Note, t.Remedy = "no hit: "+why, remedy
	}
	return nil
}

// mostIncreased returns the reason whose count rose most.
func mostIncreased(before, after map[string]int64) (reason string) {
	var most int64
	for name, n := range after {
		if n-before[name] > most {
			most, reason = n-before[name], name
		}
	}
	return reason
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}
