package dialect

import (
	"os"
)

// thisHost tells this host from others, even from a container with the same name,
// paths and inodes.
func thisHost() (string, error) {
	host, err := os.Hostname()
	// Only Linux has these two.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	mounts, _ := os.Readlink("/proc/self/ns/mnt")
	return host + " " + string(boot) + mounts, err
}
