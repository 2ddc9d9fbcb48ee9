//go:build faults && linux

package faults

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"certd/internal/bintest"
)

type moment int

const (
	before moment = iota // the server never hears the commit
	after                // the server commits, and certd never hears of it
)

// A commitKind is the message with which certd commits to a log.
type commitKind byte

const (
	pipeline    commitKind = 'S' // the Sync that ends a one-trip write
	transaction commitKind = 'Q' // the COMMIT of a write under the lock
)

// A cut is an order to break one connection.
type cut struct {
	when moment
	kind commitKind
	done chan struct{}
}

// A cutter relays PostgreSQL's protocol, and breaks a connection at a commit when told to.
type cutter struct{ order atomic.Pointer[cut] }

func (c *cutter) cutEachKind(t testing.TB, when moment) {
	t.Helper()
	for _, kind := range []commitKind{pipeline, transaction} {
		order := &cut{when, kind, make(chan struct{})}
		c.order.Store(order)
		select {
		case <-order.done:
		case <-time.After(bintest.Patience):
			t.Fatalf("saw no commit by the message %c to cut", kind)
		}
	}
}

// front returns a loopback address that leads to the server whenever it is up.
func (c *cutter) front(t *testing.T, server *postgres) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go c.relay(client, server.socket())
		}
	}()
	return listener.Addr().String()
}

func (c *cutter) relay(client net.Conn, socket string) {
	defer client.Close()
	server, err := net.Dial("unix", socket)
	if err != nil {
		return
	}
	defer server.Close()
	var committing atomic.Pointer[cut]
	go func() {
		defer server.Close()
		c.relayRequests(bufio.NewReader(client), server, &committing)
	}()
	c.relayReplies(bufio.NewReader(server), client, &committing)
}

// readMessage reads one message whose length comes after a type of typeSize bytes.
func readMessage(r *bufio.Reader, typeSize int) ([]byte, error) {
	head, err := r.Peek(typeSize + 4)
	if err != nil {
		return nil, err
	}
	message := make([]byte, typeSize+int(binary.BigEndian.Uint32(head[typeSize:])))
	_, err = io.ReadFull(r, message)
	return message, err
}

func (c *cutter) relayRequests(client *bufio.Reader, server net.Conn, committing *atomic.Pointer[cut]) {
	var s session
	message, err := readMessage(client, 0) // the start-up message has no type
	for err == nil {
		if _, err = server.Write(message); err != nil {
			return
		}
		if message, err = readMessage(client, 1); err != nil || !s.commits(message) {
			continue
		}
		if order := c.order.Load(); order != nil && order.kind == commitKind(message[0]) && c.order.CompareAndSwap(order, nil) {
			if order.when == before {
				close(order.done)
				return
			}
			committing.Store(order)
		}
	}
}

func (c *cutter) relayReplies(server *bufio.Reader, client net.Conn, committing *atomic.Pointer[cut]) {
	// Unless the commit succeeds, the order stands for the next one.
	putBack := func() {
		if order := committing.Swap(nil); order != nil {
			c.order.Store(order)
		}
	}
	defer putBack()
	failed := false
	for {
		message, err := readMessage(server, 1)
		if err != nil {
			return
		}
		switch message[0] {
		case 'E':
			failed = true
		case 'Z': // ready for the next query
			if failed {
				putBack()
			} else if order := committing.Swap(nil); order != nil {
				close(order.done)
				return
			}
			failed = false
		}
		if _, err := client.Write(message); err != nil {
			return
		}
	}
}

// A session follows what a client sends, to tell which message commits to a log.
type session struct {
	advanceLog               []byte // the name of the prepared statement that every write begins with
	advancing, inTransaction bool
}

func (s *session) commits(message []byte) bool {
	fields := bytes.SplitN(message[5:], []byte{0}, 3)
	switch message[0] {
	case 'P': // Parse: name, text
		if bytes.Contains(fields[1], []byte("advance_log")) {
			s.advanceLog = fields[0]
		}
	case 'B': // Bind: portal, statement
		s.advancing = s.advancing || (s.advanceLog != nil && bytes.Equal(fields[1], s.advanceLog))
	case 'S':
		if s.advancing && !s.inTransaction {
			s.advancing = false
			return true
		}
	case 'Q':
		sql, advancing := bytes.ToLower(fields[0]), s.advancing
		s.inTransaction, s.advancing = bytes.HasPrefix(sql, []byte("begin")), false
		return advancing && bytes.Equal(sql, []byte("commit"))
	}
	return false
}
