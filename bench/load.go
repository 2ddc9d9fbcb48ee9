package main

import (
	"bufio"
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"certd/internal/canon"
)

// A client is one connection. It speaks just enough HTTP/1.1 to leave the cores to the servers.
type client struct {
	net.Conn
	in          *bufio.Reader
	key         string
	out, body   []byte
	headers     string
	index, sent int
}

func (s *server) connect() *client {
	conn := must(net.Dial("tcp", s.address))
	return &client{Conn: conn, in: bufio.NewReaderSize(conn, 32<<10), key: adminKey}
}

// do sends a request with new ids in its body. It returns the reply's body, which lasts until the next call.
func (c *client) do(method, path string, body template) []byte {
	c.out = append(append(append(c.out[:0], method...), ' '), path...)
	c.out = append(append(append(c.out, " HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer "...), c.key...), "\r\n"...)
	c.out = append(strconv.AppendInt(append(append(c.out, c.headers...), "Content-Length: "...), int64(len(body)), 10), "\r\n\r\n"...)
	c.out = body.fill(c.out)
	must(c.Write(c.out))
	c.sent++

	status, length := must(c.in.ReadSlice('\n'))[len("HTTP/1.1 ")], -1
	for {
		line := bytes.TrimSpace(must(c.in.ReadSlice('\n')))
		if len(line) == 0 {
			break
		}
		if digits, ok := bytes.CutPrefix(line, []byte("Content-Length: ")); ok {
			length = must(strconv.Atoi(string(digits)))
		}
	}
	if length < 0 {
		panic(method + " " + path + ": the reply has no Content-Length")
	}
	c.body = slices.Grow(c.body[:0], length)[:length]
	if must(io.ReadFull(c.in, c.body)); status != '2' {
		panic(fmt.Sprintf("%s %s: %.500s", method, path, c.body))
	}
	return c.body
}

func (c *client) post(path string, body template) []byte { return c.do(http.MethodPost, path, body) }

// member returns a string at the top of a JSON reply.
func member(reply []byte, name string) string { return must(canon.Parse(reply)).Get(name).Text() }

// download copies any reply, streamed or not.
func (s *server) download(to io.Writer, path string, cookies ...*http.Cookie) {
	fetch(to, s.url(path), cookies)
}

func fetch(to io.Writer, url string, cookies []*http.Cookie) {
	request := must(http.NewRequest(http.MethodGet, url, http.NoBody))
	request.Header.Set("Authorization", "Bearer "+adminKey)
	for _, cookie := range cookies {
		request.AddCookie(cookie)
	}
	reply, err := http.DefaultTransport.RoundTrip(request)
	check(err)
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		panic(fmt.Sprintf("GET %s: %s: %.500s", url, reply.Status, must(io.ReadAll(reply.Body))))
	}
	must(io.Copy(to, reply.Body))
}

const minimal = "Prefer: return=minimal\r\n"

// A load is a closed loop of requests on some connections.
type load struct {
	name    string
	conns   int
	headers string
	// keys are used by the connections in turn. The default is the admin's.
	keys []string
	// prepare readies a connection before the clock starts.
	prepare func(*client)
	// step makes one operation's requests, and returns how many records they stored.
	step func(*client) int
}

// posting is the step that posts the bodies in turn, each of which stores count records.
func posting(path string, count int, bodies ...template) func(*client) int {
	return func(c *client) int {
		c.post(path, bodies[(c.index+c.sent)%len(bodies)])
		return count
	}
}

// A run is what one load achieved, leaving out its warm-up.
type run struct {
	rate, operations float64 // a second
	p50, p99         time.Duration
	acknowledged     int // warm-up included
	peak             float64
}

// drive runs a load for a time, or until stop is closed.
func (s *server) drive(l load, length time.Duration, stop <-chan struct{}) run {
	clients := make([]*client, l.conns)
	for i := range clients {
		c := s.connect()
		if c.index, c.headers, clients[i] = i, l.headers, c; len(l.keys) > 0 {
			c.key = l.keys[i%len(l.keys)]
		}
		if l.prepare != nil {
			l.prepare(c)
		}
	}
	start := time.Now().Add(s.runTime / 6)
	end := start.Add(length)
	var (
		mu        sync.Mutex
		wg        sync.WaitGroup
		r         run
		latencies []time.Duration
		last      time.Time
		failure   any
	)
	for _, c := range clients {
		wg.Go(func() {
			var own []time.Duration
			counted, all, now := 0, 0, time.Now()
			defer func() {
				mu.Lock()
				defer mu.Unlock()
				failure = cmp.Or(failure, recover(), any(c.Close()))
				if latencies, r.rate, r.acknowledged = append(latencies, own...), r.rate+float64(counted), r.acknowledged+all; now.After(last) {
					last = now
				}
			}()
			for now.Before(end) && !closed(stop) {
				began, n := now, l.step(c)
				if now, all = time.Now(), all+n; now.After(start) {
					own, counted = append(own, now.Sub(began)), counted+n
				}
			}
		})
	}
	s.saveProfile(l.name, min(length, s.runTime))
	if wg.Wait(); failure != nil {
		panic(failure)
	}
	slices.Sort(latencies)
	seconds := last.Sub(start).Seconds()
	r.rate, r.operations, r.peak = r.rate/seconds, float64(len(latencies))/seconds, memory(s.cmd.Process.Pid, "VmHWM")
	r.p50, r.p99 = latencies[len(latencies)/2], latencies[len(latencies)*99/100]
	return r
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (s *server) saveProfile(name string, length time.Duration) {
	if s.profile == "" || !strings.HasPrefix(s.name, "certd") {
		return
	}
	file := must(os.Create(filepath.Join(s.profile, strings.NewReplacer(" ", "-", ",", "").Replace(name)+".prof")))
	defer file.Close()
	fetch(file, fmt.Sprintf("http://%s/debug/pprof/profile?seconds=%d", s.metrics, int(length.Seconds())), nil)
}

// measure runs a load, and requires that what was acknowledged is what is stored.
func (s *server) measure(l load) run {
	if strings.HasPrefix(s.name, "tessera") {
		return s.drive(l, s.runTime, nil)
	}
	before := s.stored()
	r := s.drive(l, s.runTime, nil)
	if stored := s.stored() - before; stored != r.acknowledged {
		panic(fmt.Sprintf("%s: %d records were acknowledged, and %d stored", l.name, r.acknowledged, stored))
	}
	return r
}

// A trial is a load on a new server.
type trial struct {
	program string
	load
	// setup may change the load once the server is up.
	setup func(*server, *load)
	runs  []run
}

// inTurn runs every trial once in each round, so that the machine's moods fall on all alike.
func (l *lab) inTurn(trials ...*trial) {
	for range l.rounds {
		for _, t := range trials {
			s := l.start(t.program)
			if t.setup != nil {
				t.setup(s, &t.load)
			}
			t.runs = append(t.runs, s.measure(t.load))
			s.stop()
		}
	}
}

func rate(r run) float64 { return r.rate }
func p50(r run) float64  { return float64(r.p50) }
func p99(r run) float64  { return float64(r.p99) }

// over returns the median, over the rounds, of a figure's ratio to another trial's.
func (t *trial) over(other *trial, figure func(run) float64) float64 {
	ratios := make([]float64, len(t.runs))
	for i := range ratios {
		ratios[i] = figure(t.runs[i]) / figure(other.runs[i])
	}
	return median(ratios)
}

func (t *trial) print(notes ...string) {
	row(t.name, number(medianOf(t.runs, rate)), millis(time.Duration(medianOf(t.runs, p50))), millis(time.Duration(medianOf(t.runs, p99))), strings.Join(notes, "; "))
}
