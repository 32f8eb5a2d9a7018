package facts_test

import (
	"regexp"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/thermos-proxy/thermos/attachments/facts"
	"github.com/thermos-proxy/thermos/internal/conv"
)

// checkNothingIsLost holds for any text: each letter and digit is in the rules or in a fact.
func checkNothingIsLost(t rapid.TB, text string) {
	finder := facts.NewFinder([]*regexp.Regexp{regexp.MustCompile(`tea \d+|(?s)\{.*?\}`), regexp.MustCompile(`: \d`)})
	for _, found := range []facts.Found{finder.InSystem(text), finder.InTool(text), inSystem(text)} {
		if same, _ := found.Rules(func(conv.Fact) bool { return false }); same != text {
			t.Fatalf("%q became %q though nothing moved", text, same)
		}
		kept, project := found.Rules(nil)
		if project < -1 || project > len(kept) || utf8.ValidString(text) && !utf8.ValidString(kept) {
			t.Fatalf("%q left %q with project rules at %d", text, kept, project)
		}
		seen := map[string]bool{}
		for _, fact := range found.Facts {
			if seen[fact.Key] || fact.Text == "" || fact.Sum != fact.Sealed().Sum {
				t.Fatalf("%q has the fact %+v", text, fact)
			}
			seen[fact.Key] = true
			kept += " " + fact.Text
		}
		left := map[rune]int{}
		for _, r := range kept {
			left[r]++
		}
		for _, r := range text {
			if left[r]--; left[r] < 0 && (unicode.IsLetter(r) || unicode.IsDigit(r)) {
				t.Fatalf("%q lost a %q: %q", text, r, kept)
			}
		}
	}
}

func TestNothingIsLostWhenShapesAreMixed(t *testing.T) {
	pieces := []string{"Date:", "2027-01-02", "<today>", "</today>", "Current time", "10:26", " | ", ". ", "## Examples", "tea 4", "{", "}", "今天是"}
	for _, s := range shapes {
		pieces = append(pieces, strings.SplitAfter(s.render(someWorld()), "\n")...)
	}
	rapid.Check(t, func(t *rapid.T) {
		checkNothingIsLost(t, strings.Join(rapid.SliceOf(rapid.SampledFrom(pieces)).Draw(t, "pieces"), ""))
	})
}

func FuzzNothingIsLost(f *testing.F) {
	for _, s := range shapes {
		f.Add(s.render(someWorld()))
	}
	f.Add("Date: 2 Jan 2027 (Sat) | Time: 3 pm. 今天是2027年1月2日。tea 4\n<today>\n1798885588\n</today>")
	f.Fuzz(func(t *testing.T, text string) { checkNothingIsLost(t, text) })
}
