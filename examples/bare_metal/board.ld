/* A small part of what an MPS2 board has, as on a modest microcontroller. */
MEMORY {
  FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 128K
  RAM (rw) : ORIGIN = 0x20000000, LENGTH = 32K
}

ENTRY(board_reset)

SECTIONS {
  .text : {
    KEEP(*(.vectors))
    *(.text*)
  } > FLASH

  .rodata : { *(.rodata*) } > FLASH

  /* First, so that it cannot grow into the data. */
  .stack (NOLOAD) : ALIGN(8) {
    stack_start = .;
    . += 2K;
    stack_end = .;
  } > RAM

  .data : ALIGN(4) {
    data_start = .;
    *(.data*)
    . = ALIGN(4);
    data_end = .;
  } > RAM AT > FLASH
  data_image = LOADADDR(.data);

  .bss (NOLOAD) : ALIGN(8) {
    bss_start = .;
    *(.bss*)
    . = ALIGN(4);
    bss_end = .;
  } > RAM

  /DISCARD/ : { *(.ARM.exidx*) }
}
