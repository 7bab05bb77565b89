/*
 * The kernel maps 64 KiB around whatever a process runs or reads, and that counts as its memory. So
 * the parts that a supervisor may never use come last. They are built without LTO, which would mix
 * them with the rest.
 */
SECTIONS {
	.text.apart : {
		*libnet.a*(.text .text.*)
		*librelay.a*(.text .text.*)
		*libllhttp.a*(.text .text.*)
		*libimport.a*(.text .text.*)
	}
} INSERT AFTER .text;

SECTIONS {
	.rodata.apart : {
		*librelay.a*(.rodata .rodata.*)
		*libllhttp.a*(.rodata .rodata.*)
		*libimport.a*(.rodata .rodata.*)
	}
} INSERT AFTER .rodata;
