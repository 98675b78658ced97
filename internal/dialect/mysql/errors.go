package mysql

import (
	"regexp"
	"slices"
)

// The server's numbers for errors.
const (
	tableDenied  = "1142"
	missingTable = "1146"
	// rightDenied is for lack of a global privilege.
	rightDenied = "1227"
	// doesNotExist is said of a routine or a savepoint.
	doesNotExist     = "1305"
	untrustedCreator = "1419"
)

// deniedView has those for a view that is broken, or that the role may not inspect.
var deniedView = []string{"1045", tableDenied, "1143", "1345", "1356", "1370", "1449"}

// A driver puts the number before the server's message, which may quote a name with others in it.
var errorNumber = regexp.MustCompile(`(?:Error |#)(\d{4})\b`)

// isError goes by the text, since this package imports no driver.
func isError(err error, numbers ...string) bool {
	if err == nil {
		return false
	}
	found := errorNumber.FindStringSubmatch(err.Error())
	return found != nil && slices.Contains(numbers, found[1])
}
