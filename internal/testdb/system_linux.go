package testdb

import (
	"errors"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// An owner is the user that a server runs as. Nil is this process's user.
type owner syscall.Credential

func lookupOwner(name string) (*owner, error) {
	if name == "" || os.Geteuid() != 0 {
		return nil, nil
	}
	account, err := user.Lookup(name)
	if err != nil {
		return nil, err
	}
	uid, uidErr := strconv.ParseUint(account.Uid, 10, 32)
	gid, gidErr := strconv.ParseUint(account.Gid, 10, 32)
	return &owner{Uid: uint32(uid), Gid: uint32(gid)}, errors.Join(uidErr, gidErr)
}

func (o *owner) chown(path string) error {
	if o == nil {
		return nil
	}
	return os.Chown(path, int(o.Uid), int(o.Gid))
}

// attributes also make the server die with this process, even after a panic.
func (o *owner) attributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: (*syscall.Credential)(o), Pdeathsig: syscall.SIGKILL}
}

// serverParent returns the folder in which servers keep their files, or "" for the
// usual temporary one. A PostgreSQL database is 300 files, which memory makes and
// removes faster than a disk.
func serverParent() string {
	const memory, room = "/dev/shm", 4 << 30
	var fs syscall.Statfs_t
	if os.Getenv("TMPDIR") != "" || syscall.Statfs(memory, &fs) != nil || fs.Bavail*uint64(fs.Bsize) < room {
		return ""
	}
	return memory
}
