//go:build unix

package bintest

import (
	"slices"
	"strings"
	"testing"
)

func markdown(text string) string { return strings.ReplaceAll(text, "'''", "```") }

func TestStepsHaveTheirHeadingAndOutput(t *testing.T) {
	t.Parallel()
	got, err := Steps(markdown("# A\n\n'''sh\n# no heading\n\n    date\n'''\n\n## B\n\n'''sh\necho 1\n'''\n\n'''text\n1\n'''\n"))
	if want := []Step{{3, "# A", "# no heading\n\n    date\n", ""}, {11, "## B", "echo 1\n", "1\n"}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %+v, %v; want %+v", got, err, want)
	}
}

func TestABlockThatNothingRunsIsAnError(t *testing.T) {
	t.Parallel()
	for _, block := range []string{
		"'''python\nprint(1)\n'''\n", "'''bash\ndate\n'''\n", "'''\ndate\n'''\n", "~~~sh\ndate\n~~~\n", "    date\n",
		"- '''sh\n  date\n  '''\n", "> '''sh\n> date\n> '''\n", "'''json\n{}\n'''\n", "'''sh\ndate\n'''\n\nProse.\n\n'''text\n1\n'''\n",
	} {
		if _, err := Steps(markdown("# A\n\n" + block)); err == nil {
			t.Errorf("no error for %q", block)
		}
	}
}

func TestShownOutputIsAllOfIt(t *testing.T) {
	t.Parallel()
	step := Step{Shown: "{\"id\": \"…\",\n \"n\": 1}\n"}
	for output, want := range map[string]bool{
		`{"id":"a7","n":1}`: true, "{\n  \"id\": \"a7\",\n  \"n\": 1\n}\n": true,
		`{"id":"a7","n":2}`: false, `{"id":"","n":1}`: false, `{"id":"a7","more":"x","n":1}`: false, `{"id":"a7","n":1} more`: false,
	} {
		if step.Shows(output) != want {
			t.Errorf("Shows(%q) should be %v", output, want)
		}
	}
}
