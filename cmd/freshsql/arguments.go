package main

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

const dsnVariable = "FRESHSQL_DSN"

var (
	// dsnForm tells a DSN from a table's name, which has = @ or / only inside quotes.
	dsnForm    = regexp.MustCompile("^(?:[^\"`\\[]*[=@/]|file:|:memory:)")
	sqliteFile = regexp.MustCompile(`(?i)\.(?:db3?|s3db|sqlite3?)$`)
)

// takeDSN returns the DSN, and the arguments that are left.
func takeDSN(cmd *cobra.Command, args []string) (source string, rest []string, err error) {
	flag := cmd.Flag("dsn")
	source, rest = flag.Value.String(), args
	if !flag.Changed {
		source = os.Getenv(dsnVariable)
		if len(args) > 0 && (dsnForm.MatchString(args[0]) || sqliteFile.MatchString(args[0])) {
			source, rest = args[0], args[1:]
		}
	}
	switch {
	case slices.ContainsFunc(rest, dsnForm.MatchString):
		return "", nil, usageError(cmd, `an argument looks like a DSN: give one DSN, first, and put a table with = @ or / in its name in "quotes"`)
	case source == "":
		return "", nil, usageError(cmd, "no database: set "+dsnVariable+", or give --dsn")
	}
	return source, rest, nil
}

// withoutDSNs keeps a misplaced DSN out of a message that repeats an argument.
func withoutDSNs(message string, args []string) string {
	for _, arg := range args {
		if strings.HasPrefix(arg, "-") {
			_, arg, _ = strings.Cut(arg, "=")
		}
		if strings.ContainsAny(arg, "@=") && dsnForm.MatchString(arg) {
			message = strings.NewReplacer(strconv.Quote(arg), "[DSN]", arg, "[DSN]").Replace(message)
		}
	}
	return message
}

func noTables(args []string) string {
	if len(args) > 0 {
		return "this command takes no argument but the DSN"
	}
	return ""
}

// tablesOr makes the check of a command that has --all.
func tablesOr(all *bool) func(tables []string) string {
	return func(tables []string) string {
		if *all == (len(tables) > 0) {
			return "give either tables or --all"
		}
		return ""
	}
}
