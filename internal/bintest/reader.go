//go:build unix

package bintest

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A Reader pastes a page's steps into one bash, from top to bottom, and compares the output that the page shows.
// The test fails unless it reaches the end of the page.
type Reader struct {
	sh     Shell
	page   string
	left   []Step
	moved  *strings.Replacer
	bash   *Process
	typed  *os.File
	pastes int
}

// Follow opens a page, after the README's setup, which all pages assume. The commands are changed in one way only:
// certd's default address becomes url, and its default data directory and /etc lie in the shell's directory.
func (s Shell) Follow(page, url string) *Reader {
	s.T.Helper()
	r := &Reader{sh: s, page: page, left: s.steps(page),
		moved: strings.NewReplacer("http://127.0.0.1:8080", url, "~/.local/share/certd", s.Path("data"), " /etc/", " "+s.Path("etc")+"/")}
	var err error
	s.stdin, r.typed, err = os.Pipe()
	s.must(err)
	defer s.stdin.Close()
	r.bash = s.With("CERTD_LISTEN="+strings.TrimPrefix(url, "http://")).Start("bash", "-eu", "-o", "pipefail")
	s.T.Cleanup(func() {
		r.typed.Close()
		r.bash.Wait()
		if len(r.left) > 0 && !s.T.Failed() {
			s.T.Errorf("%s:%d: the test did not run this block", page, r.left[0].Line)
		}
	})
	r.Paste(`trap 'for job in $(jobs -p); do kill $job || true; done; wait' EXIT`)
	if page != "README.md" {
		r.Paste(s.Commands("README.md", "## Set up a shell"))
	}
	return r
}

func (s Shell) steps(page string) []Step {
	s.T.Helper()
	steps, err := Steps(ReadPage(s.T, page))
	if err != nil {
		s.T.Fatalf("%s: %v", page, err)
	}
	return steps
}

// Commands returns the commands under one heading of a page, for a test that also tries them out of turn.
func (s Shell) Commands(page, heading string) (commands string) {
	s.T.Helper()
	for _, step := range s.steps(page) {
		if step.Heading == heading {
			commands += step.Commands
		}
	}
	if commands == "" {
		s.T.Fatalf("%s has no sh block under %q", page, heading)
	}
	return commands
}

// Paste runs commands in the reader's bash, and returns their standard output. They must succeed.
func (r *Reader) Paste(commands string) string {
	r.sh.T.Helper()
	r.pastes++
	commands = r.moved.Replace(commands)
	if strings.Contains(commands, ":8080") {
		r.sh.T.Fatalf("%s could reach a certd that is not the test's; use $CERTD_URL in\n%s", r.page, commands)
	}
	// As a file, so that a command that reads its input cannot eat the next.
	r.sh.Write(".pasted", commands)
	_, err := fmt.Fprintf(r.typed, "echo '<paste %d>'; . ./.pasted </dev/null; echo '</paste %[1]d>'\n", r.pastes)
	r.sh.must(err)
	return r.bash.Printed(fmt.Sprintf(`(?s)<paste %d>\n(.*)</paste %[1]d>\n`, r.pastes))
}

// Until runs the steps that come before the first under a heading, and returns what they printed.
func (r *Reader) Until(heading string) string {
	r.sh.T.Helper()
	count := slices.IndexFunc(r.left, func(s Step) bool { return s.Heading == heading })
	if count < 0 {
		r.sh.T.Fatalf("%s has no sh block left under %q", r.page, heading)
	}
	return r.run(count)
}

// Finish runs the rest of the page, and returns what it printed.
func (r *Reader) Finish() string {
	r.sh.T.Helper()
	return r.run(len(r.left))
}

func (r *Reader) run(count int) (printed string) {
	r.sh.T.Helper()
	for _, step := range r.left[:count] {
		r.sh.T.Logf("%s:%d", r.page, step.Line)
		lines := slices.DeleteFunc(strings.Split(step.Commands, "\n"), func(line string) bool { return NotRun[line] != "" })
		output := r.Paste(strings.Join(lines, "\n"))
		if step.Shown != "" && !step.Shows(output) {
			r.sh.T.Errorf("%s:%d shows\n%sbut its commands print\n%s", r.page, step.Line, step.Shown, output)
		}
		printed += output
	}
	r.left = r.left[count:]
	return printed
}

// FreeURL returns an address for a page that starts certd itself.
func (s Shell) FreeURL() string {
	s.T.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	s.must(err)
	defer listener.Close()
	return "http://" + listener.Addr().String()
}

// Copy brings a directory of the checkout into the working directory.
func (s Shell) Copy(dir string) {
	s.T.Helper()
	s.must(os.CopyFS(s.Path(dir), os.DirFS(filepath.Join(Checkout, dir))))
}
