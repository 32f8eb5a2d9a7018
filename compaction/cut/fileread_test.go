package cut

import (
	"fmt"
	"testing"
)

func TestFileAndSkillToolsAreKnownByName(t *testing.T) {
	for want, names := range map[bool][]string{
		true: {
			"Read", "read", "read_file", "readFile", "read_many_files", "mcp__fs__read_text_file", "filesystem_read_multiple_files",
			"github_get_file_contents", "mcp__fs__read", "Skill", "activate_skill",
		},
		false: {"", "Bash", "Grep", "read_graph", "mark_as_read", "get_thread", "write_file", "list_skills"},
	} {
		for _, name := range names {
			if IsFileRead(name, []byte(`{"path":"a.go"}`)) != want {
				t.Errorf("%q: want %v", name, want)
			}
		}
	}
}

func TestOnlyPlainShellReadsCount(t *testing.T) {
	for want, scripts := range map[bool][]string{
		true: {
			"cat go.mod", "/bin/cat 'a | b.txt' 2>/dev/null", "sed -n '1,20p;40,60p' a.go", "nl -ba a.go | sed -n '1,99p'",
			"cd src && head -n 500 a.go; echo ---\ntail -n +3 b.go 2>&1", "git show HEAD:a.go", "cat $(go env GOROOT)/VERSION || true",
			"cat a.go && rg -n 'x|y' .",
		},
		false: {
			"", "cat", "make | tail -n 900", "cat a.log | grep x", "cat a > b", "cat <<EOF\nx\nEOF", "sed -i s/a/b/ a.go",
			"cat VERSION && make", "ls -R", "git show HEAD", "echo 'cat a.go'", "| ;",
		},
	} {
		for _, script := range scripts {
			for _, form := range []string{
				`{"command":%q}`, `{"cmd":%q,"workdir":"."}`, `{"command":["bash","-lc",%q]}`, `text(await tools.exec_command({cmd: %q}))`,
			} {
				if arguments := fmt.Sprintf(form, script); IsFileRead("shell", []byte(arguments)) != want {
					t.Errorf("%s: want %v", arguments, want)
				}
			}
		}
	}
}

func TestOtherFormsOfArguments(t *testing.T) {
	for arguments, want := range map[string]bool{
		`{"command":"view","path":"a.go"}`:                 true,
		`{"command":["cat","a.go"]}`:                       true,
		`{"input":"tools.exec_command({cmd:'cat a.go'})"}`: true,
		`{"command":"create"}`:                             false,
		`{"command":[]}`:                                   false,
		`{"command":`:                                      false,
		``:                                                 false,
	} {
		if IsFileRead("tool", []byte(arguments)) != want {
			t.Errorf("%s: want %v", arguments, want)
		}
	}
}
