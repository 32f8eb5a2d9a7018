package facts_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/thermos-proxy/thermos/attachments/facts"
)

const manual = `## Working on code

Read a file before you change it, and keep to the style that it already has. When a test fails, find the cause first.
- **Scope:** change only what the task needs, and say what else you noticed.
- Prefer small steps: run the tests after each one, and stop after 3 failures in a row.
- Quote paths as ` + "`dir/file.go:42`" + ` so that the user can jump to them.
1. Ask before you delete anything that you did not create yourself.
2. Never print a secret, even when a log or a tool's result holds one.

<example>
user: what does this flag do?
assistant: It turns the cache off.
</example>

`

func BenchmarkSystemPromptOf30KB(b *testing.B) {
	text := strings.Repeat(manual, 30_000/len(manual)) + "Current time: 2027-01-02T10:26:28Z\n" + shapes[0].render(someWorld())
	finder := facts.NewFinder(nil)
	b.SetBytes(int64(len(text)))
	b.ReportAllocs()
	for b.Loop() {
		finder.InSystem(text).Rules(nil)
	}
}

// BenchmarkHostileText shows that time is linear: the rate is the same at both sizes.
func BenchmarkHostileText(b *testing.B) {
	finder := facts.NewFinder(nil)
	for _, unit := range []string{
		"1", "1 ", "10:26 ", "id=1", "id: ", " ", "*", "*Today is 2027-01-02", "Today is 2027-01-02. ", "Date: 2027-01-02\n", "今天是1日", "\n", "<env>\n",
		"<env>\na: b\n", "```a\n", "<example>\n", "<available_skills>\n<skill>\n", "<skills><skill><name>\n", "## Skills\n", "Available skills:\n- a: b\n-  c d e\n",
		"Available agent types:\n- a: b\nExample:\n", "Git status:\nStatus:\n", "<git_status>\n", "--- Context from: a\n", "On branch a\n", "Current date\n",
		"- skills: :\n",
	} {
		for _, size := range []int{100_000, 1_000_000} {
			text := strings.Repeat(unit, size/len(unit))
			b.Run(fmt.Sprintf("%q/%d", unit, size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					finder.InSystem(text).Rules(nil)
					finder.InTool(text).Rules(nil)
				}
			})
		}
	}
}
