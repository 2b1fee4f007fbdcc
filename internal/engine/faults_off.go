//go:build !faults

package engine

// faultPoint marks a place where a build with the faults tag can be made to fail.
func faultPoint(string) error { return nil }
