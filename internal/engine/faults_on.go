//go:build faults

package engine

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"
)

var faultPasses atomic.Int64

// faultPoint acts on WEIR_TEST_FAULT=POINT:ACTION:N at the Nth pass of that point.
func faultPoint(point string) error {
	fault := strings.Split(os.Getenv("WEIR_TEST_FAULT"), ":")
	if len(fault) != 3 || fault[0] != point || strconv.FormatInt(faultPasses.Add(1), 10) != fault[2] {
		return nil
	}
	fmt.Fprintln(os.Stderr, "fault injected:", point, fault[1])
	if fault[1] == "fail" {
		return errors.New("injected failure at " + point)
	}
	err := syscall.Kill(os.Getpid(), map[string]syscall.Signal{"kill": syscall.SIGKILL, "freeze": syscall.SIGSTOP}[fault[1]])
	time.Sleep(100 * time.Millisecond) // the signal may take another thread first
	return err
}
