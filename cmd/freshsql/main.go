// Command freshsql tries the cache on a user's statements, and lets load jobs and
// operators signal to caches through the database.
package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) (exitCode int) {
	root := newRoot()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	if err := root.ExecuteContext(ctx); err != nil {
		fmt.Fprintln(stderr, "freshsql:", withoutDSNs(strings.TrimPrefix(err.Error(), "freshsql: "), args))
		return 1
	}
	return 0
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "freshsql",
		Short: "Try freshsql on your statements, and signal to caches through the database",
		Long: `Try freshsql on your statements, and signal to caches through the database.

Give the application's DSN as it is: in ` + dsnVariable + `, with --dsn, or as a
command's first argument. The variable keeps the password out of the process list.`,
		Example: `  export ` + dsnVariable + `='postgres://etl@db/shop?cache_watch=events'
  freshsql install events
  freshsql purge sales public.customer`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentFlags().String("dsn", "", "the database (default $"+dsnVariable+")")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return usageError(cmd, err.Error()) })
	root.AddCommand(newTry(), newExplain(), newInstall(), newUninstall(), newStamp(), newPurge(), newPrune())
	root.SetHelpCommand(newHelp())
	return root
}

// newHelp differs from cobra's own in that an unknown topic is an error, and is not repeated.
func newHelp() *cobra.Command {
	return &cobra.Command{
		Use:   "help [COMMAND]",
		Short: "Explain a command",
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, _, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

func usageError(cmd *cobra.Command, problem string) error {
	return fmt.Errorf("%s (see %s --help)", problem, cmd.CommandPath())
}
