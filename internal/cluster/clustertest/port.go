// Package clustertest helps tests that start several nodes on one machine.
package clustertest

import (
	"net"
	"testing"
)

// Port returns a loopback port for a node to listen on. A connection to it stays
// open during the test, which keeps the system from handing it to anyone else.
func Port(t testing.TB) int {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	hold := func(end net.Conn, err error) {
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { end.Close() })
	}
	hold(net.Dial("tcp", listener.Addr().String()))
	hold(listener.Accept())
	return listener.Addr().(*net.TCPAddr).Port
}
