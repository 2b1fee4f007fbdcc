//go:build unix && !linux

package integration

import "syscall"

// dieWithParent needs a feature of Linux.
func dieWithParent() *syscall.SysProcAttr { return nil }
