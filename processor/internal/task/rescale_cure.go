package task

import "fmt"

// RescaleCure says how to move an app to a number of key groups, and its unread records with it.
func RescaleCure(app string, keyGroups int) string {
	return fmt.Sprintf("stop the app, and run caddis savepoint create --app %s DIR and then "+
		"caddis savepoint restore --app %[1]s --key-groups %d DIR", app, keyGroups)
}
