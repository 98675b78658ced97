package shared

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// birth tells a file from an earlier one at its path, as far as the file system can.
// The inode alone does not: the next file gets that of the one just deleted.
func birth(path string) string {
	var stat unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_BTIME, &stat) != nil || stat.Mask&unix.STATX_BTIME == 0 {
		return ""
	}
	return fmt.Sprint(stat.Btime.Sec, stat.Btime.Nsec)
}
