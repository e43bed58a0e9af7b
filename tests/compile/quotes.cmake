# Fails unless DOCUMENT holds the whole text of PROGRAM.
file(READ ${DOCUMENT} document)
file(READ ${PROGRAM} program)
string(FIND "${document}" "${program}" position)
if(position EQUAL -1)
  message(FATAL_ERROR "${DOCUMENT} no longer shows ${PROGRAM}")
endif()
