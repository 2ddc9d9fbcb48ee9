//go:build unix

package bintest

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"certd/internal/nodetest"
)

// A Server is a certd serve that is listening, and a client of it without a key.
type Server struct {
	*Process
	nodetest.Client
}

// Launch starts certd serve, and does not wait for it.
func (s Shell) Launch(args ...string) *Process {
	s.T.Helper()
	return s.Start(s.Path("bin/certd"), append([]string{"serve"}, args...)...)
}

// Serve starts certd serve, and waits until it listens.
func (s Shell) Serve(args ...string) *Server {
	s.T.Helper()
	return s.Launch(args...).Listening()
}

// Listening waits until a certd serve has printed its address.
func (p *Process) Listening() *Server {
	p.t.Helper()
	url := p.Printed(`listening on (\S+)\n`)
	// Idle connections go before the server would close them, so that no request races with that.
	transport := &http.Transport{MaxIdleConnsPerHost: 16, IdleConnTimeout: 5 * time.Second}
	p.t.Cleanup(transport.CloseIdleConnections)
	return &Server{p, nodetest.Client{T: p.t, URL: url, HTTP: &http.Client{Transport: transport, Timeout: Patience}}}
}

// AdminKey returns the key that a first start saved in data/.
func (s Shell) AdminKey() string {
	s.T.Helper()
	return strings.TrimSpace(s.Read("data/admin.key"))
}

// Metrics returns a client of the port that --metrics-listen opened.
func (s *Server) Metrics() nodetest.Client {
	s.T.Helper()
	client := s.Client
	client.URL = "http://" + s.Logged(`"serving metrics","address":"([^"]+)"`)
	return client
}

// An Upload is a POST whose body the test writes at its own pace.
type Upload struct {
	net.Conn
	replies *bufio.Reader
}

// Upload sends the head of a POST with a body of size bytes. Each header is "Name: value".
func (s *Server) Upload(secret, path string, size int, headers ...string) Upload {
	s.T.Helper()
	host := strings.TrimPrefix(s.URL, "http://")
	conn, err := net.Dial("tcp", host)
	if err != nil {
		s.T.Fatal(err)
	}
	s.T.Cleanup(func() { _ = conn.Close() })
	head := append([]string{"POST " + path + " HTTP/1.1", "Host: " + host, fmt.Sprint("Content-Length: ", size)}, headers...)
	if secret != "" {
		head = append(head, "Authorization: Bearer "+secret)
	}
	if err = conn.SetDeadline(time.Now().Add(Patience)); err == nil {
		_, err = io.WriteString(conn, strings.Join(head, "\r\n")+"\r\n\r\n")
	}
	if err != nil {
		s.T.Fatal(err)
	}
	return Upload{conn, bufio.NewReader(conn)}
}

// Send writes part of the body in the background, since a refusal may come before the server has read it.
func (u Upload) Send(data []byte) {
	go func() { _, _ = u.Write(data) }() // a failure shows in the reply
}

// An Answer is a reply as it came off the wire, or the reason why none came.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
	// Last says that the server closes the connection after it.
	Last bool
	Err  error
}

func (a Answer) String() string { return fmt.Sprintf("%d %.500s (error: %v)", a.Status, a.Body, a.Err) }

// Read takes a whole response. Unlike a Client, it leaves a broken connection for the caller to judge.
func Read(response *http.Response, err error) Answer {
	if err != nil {
		return Answer{Err: err}
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return Answer{response.StatusCode, response.Header, body, response.Close, err}
}

// Answer waits for the next reply, which may be a 100 Continue.
func (u Upload) Answer() Answer {
	return Read(http.ReadResponse(u.replies, nil))
}
