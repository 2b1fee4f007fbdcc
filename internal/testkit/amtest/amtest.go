// Package amtest gives a test an Alertmanager of its own, on loopback, which notifies nobody.
package amtest

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// A Server is one Alertmanager.
type Server struct {
	URL string

	t       testing.TB
	args    []string
	process *exec.Cmd
	log     strings.Builder
}

// An Alert is one that fires.
type Alert struct {
	Labels, Annotations map[string]string
	StartsAt, EndsAt    time.Time
}

// Start returns once the server answers, and skips the test if Alertmanager is not installed.
func Start(t testing.TB) *Server {
	t.Helper()
	return StartWith(t, "{route: {receiver: nobody}, receivers: [{name: nobody}]}")
}

// StartWith is Start with the text of a configuration.
func StartWith(t testing.TB, config string) *Server {
	t.Helper()
	program, err := exec.LookPath("prometheus-alertmanager") // as Debian calls it
	if err != nil {
		if program, err = exec.LookPath("alertmanager"); err != nil {
			t.Skip("Alertmanager is not installed")
		}
	}
	s, dir := &Server{t: t}, t.TempDir()
	s.must(os.WriteFile(filepath.Join(dir, "config.yml"), []byte(config), 0o666))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	s.must(listener.Close())
	s.URL = "http://" + listener.Addr().String()
	s.args = []string{
		program, "--config.file=" + filepath.Join(dir, "config.yml"), "--storage.path=" + dir,
		"--web.listen-address=" + listener.Addr().String(), "--web.external-url=" + s.URL, "--cluster.listen-address=",
	}
	t.Cleanup(s.Stop)
	s.Restart()
	return s
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// Stop kills the server, which forgets its alerts.
func (s *Server) Stop() {
	if s.process != nil {
		_, _ = s.process.Process.Kill(), s.process.Wait() // both only say that it has ended
		s.process = nil
	}
}

// Restart starts the server on the same port.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	process := exec.Command(s.args[0], s.args[1:]...)
	process.Stderr = &s.log
	s.must(process.Start())
	s.process = process
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		if _, err := s.alerts(); err == nil {
			return
		} else if time.Now().After(deadline) {
			s.Stop()
			s.t.Fatalf("Alertmanager does not answer: %v\n%s", err, &s.log)
		}
	}
}

// Alerts lists those that fire.
func (s *Server) Alerts() []Alert {
	s.t.Helper()
	alerts, err := s.alerts()
	s.must(err)
	return alerts
}

func (s *Server) alerts() (alerts []Alert, _ error) {
	answer, err := http.Get(s.URL + "/api/v2/alerts")
	if err != nil {
		return nil, err
	}
	defer func() { _ = answer.Body.Close() }()
	err = json.NewDecoder(answer.Body).Decode(&alerts)
	return alerts, err
}
