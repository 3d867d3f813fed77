package job

// UserExcludesFile returns the path of the current user's own ignore rules, as git would find it in dir.
func UserExcludesFile(dir string) string {
	settings, _ := usersGitSettings(dir)
	file := ""
	for _, setting := range settings {
		if setting.key == "core.excludesfile" {
			file = setting.value
		}
	}
	return file
}
