// Only the table of messages uses these, and no driver prints them.
#define JVERSION "6b"
#define JCOPYRIGHT "See LICENSE.md"
#define JCOPYRIGHT_SHORT JCOPYRIGHT
