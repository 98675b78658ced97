package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/freshsql/freshsql"
	"github.com/freshsql/freshsql/internal/forecast"
	"github.com/freshsql/freshsql/internal/workload"
)

func newTry() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "try [DSN] FILE",
		Short: "Say what the cache would do with a file of statements",
		Long: `Say which reads of a file are cached, which writes would drop them, and how finely.
FILE is a script, or a CSV export with a query column and perhaps a calls column, as
from pg_stat_statements. It must be UTF-8. With - it is read from standard input.

Reads without placeholders are also run without the cache and through it, to compare
times and rows. A statement that may write, lock or draw from a sequence is never run.`,
		Example: `  freshsql try postgres://app@db/shop queries.sql
  psql --csv -c 'select query, calls from pg_stat_statements' | freshsql try -`,
		RunE: withPools("FILE", fileArgument, try),
	}
	cmd.Flags().Bool("json", false, "print JSON, with every statement")
	cmd.Flags().Int("top", 50, "list and run only this many statements, the most called or else the first; 0 for all")
	cmd.Flags().Duration("timeout", time.Minute, "give up on one run of a statement after this long")
	return cmd
}

func fileArgument(path string) (string, []byte, error) {
	data, err := os.ReadFile(path)
	return path, data, err
}

// A trial is what became of one statement.
type trial struct {
	Line      int    `json:"line"`
	Statement string `json:"statement"`
	Calls     int64  `json:"calls"`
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
	// Drops lists the reads that a write would drop, from the coarsest grain. Widened says
	// why it drops more than its text suggests.
	Drops   []drop `json:"drops,omitempty"`
	Widened string `json:"widened,omitempty"`

	source         string
	query, unbound bool
	read           *forecast.Read
	write          *forecast.Write
}

func try(cmd *cobra.Command, p *pools, in input) error {
	timeout, _ := cmd.Flags().GetDuration("timeout")
	top, _ := cmd.Flags().GetInt("top")
	switch {
	case timeout <= 0:
		return usageError(cmd, "--timeout must be above zero")
	case top < 0:
		return usageError(cmd, "--top must be zero or more")
	}
	w, err := workload.Parse(in.name, in.text, p.syntax)
	if err != nil {
		return fmt.Errorf("%s: %w", in.name, err)
	}
	trials, err := p.explainAll(cmd, w)
	if err != nil {
		return err
	}
	r := report{trials: slices.Clone(trials), top: min(cmp.Or(top, len(trials)), len(trials)), counted: w.Export}
	slices.SortStableFunc(r.trials, func(a, b *trial) int { return cmp.Compare(b.Calls, a.Calls) })
	findDrops(r.trials, r.top)
	p.runAll(cmd, r.trials[:r.top], timeout)
	return cmp.Or(printReport(cmd, trials, r.print), cmd.Context().Err())
}
