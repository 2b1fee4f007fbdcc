//go:build !linux

package pgtest

import "syscall"

func giveToServer(string) error { return nil }

func serverAttributes() *syscall.SysProcAttr { return nil }
