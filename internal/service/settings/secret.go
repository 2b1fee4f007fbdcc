package settings

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// maxSecretBytes is several times the size of a system's whole bundle of certificates.
const maxSecretBytes = 4 << 20

// A secret is given either in a variable or in the file that the variable's _FILE twin names.
// No error quotes its content.
type secret struct{ name, text, file string }

func (s secret) isSet() bool { return s.text != "" || s.file != "" }

// variable is the one of the two that the user set.
func (s secret) variable() string {
	if s.file != "" {
		return s.name + "_FILE"
	}
	return s.name
}

// read returns the present value, so that a rotated file takes effect without a restart.
func (s secret) read() (string, error) {
	if s.file == "" {
		return s.text, nil
	}
	text, err := readSmallFile(s.file)
	if err != nil {
		return "", fmt.Errorf("%s: %w", s.variable(), err)
	}
	return text, nil
}

// load is the first read, whose failures are faults of the settings.
func (s secret) load(f *faults) string {
	switch {
	case s.file == "":
		return s.text
	case s.text != "":
		f.add(s.variable(), "is set as well as %s; keep one", s.name)
		return ""
	case strings.Contains(s.file, "\n"):
		f.add(s.variable(), "takes a path; the content itself goes in %s", s.name)
		return ""
	}
	text, err := readSmallFile(s.file)
	if err != nil {
		f.add(s.variable(), "%v", err)
	}
	return text
}

func readSmallFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	data, err := io.ReadAll(io.LimitReader(file, maxSecretBytes+1))
	if err != nil {
		return "", err
	}
	if len(data) > maxSecretBytes {
		return "", fmt.Errorf("%s is larger than %d MiB", path, maxSecretBytes>>20)
	}
	text := strings.TrimRight(string(data), "\r\n")
	if text == "" {
		return "", fmt.Errorf("%s is empty", path)
	}
	return text, nil
}
