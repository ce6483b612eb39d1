#!/usr/bin/env bash
# print_layout.sh PROGRAM: prints the row of php/php.c or perl/perl.c for a 64-bit php or perl,
# from the headers that came with it.
set -euo pipefail

program=$1
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

php_fields() {
	cat <<-'END'
		minor PHP_MAJOR_VERSION*100+PHP_MINOR_VERSION
		api ZEND_MODULE_API_NO
		current_frame AT(zend_executor_globals,current_execute_data)
		file AT(zend_op_array,filename)
		opcodes AT(zend_op_array,opcodes)
		opcode_count AT(zend_op_array,last)
		handler AT(zend_internal_function,handler)
		generator_frame AT(zend_generator,execute_data)
		generator_children AT(zend_generator,node.children)
		generator_child AT(zend_generator,node.child.single)
	END
}

perl_fields() {
	cat <<-'END'
		minor PERL_VERSION
		interpreter_size sizeof(PerlInterpreter)
		statement AT(PerlInterpreter,Icurcop)
		stack AT(PerlInterpreter,Icurstackinfo)
		phase AT(PerlInterpreter,Iphase)
		running PERL_PHASE_RUN
		main_root AT(PerlInterpreter,Imain_root)
		stack_contexts AT(PERL_SI,si_cxstack)
		stack_previous AT(PERL_SI,si_prev)
		stack_top_call AT(PERL_SI,si_cxsubix)
		stack_type AT(PERL_SI,si_type)
		sorting PERLSI_SORT
		context_size sizeof(PERL_CONTEXT)
		context_statement AT(PERL_CONTEXT,blk_oldcop)
		context_return AT(PERL_CONTEXT,blk_sub.retop)
		context_previous AT(PERL_CONTEXT,blk_sub.old_cxsubix)
		context_sub AT(PERL_CONTEXT,blk_sub.cv)
		is_sub CXt_SUB
		is_eval CXt_EVAL
		block_flags CXp_EVALBLOCK|CXp_TRY
		statement_line AT(COP,cop_line)
		statement_file AT(COP,cop_file)
		sub_flags AT(XPVCV,xcv_flags)
		sub_glob AT(XPVCV,xcv_gv_u)
		sub_stash AT(XPVCV,xcv_stash)
		sub_root AT(XPVCV,xcv_root_u)
		slot_distance AT(OPSLOT,opslot_op)-AT(OPSLOT,opslot_offset)
		slab_distance AT(OPSLOT,opslot_op)+AT(OPSLAB,opslab_slots)-AT(OPSLAB,opslab_head)
		named_bit __builtin_ctz(CVf_NAMED)
		lexical_bit __builtin_ctz(CVf_LEXICAL)
		glob_name AT(XPVGV,xiv_u.xivu_namehek)
		glob_stash AT(XPVGV,xnv_u.xgv_stash)
		stash_name AT(struct xpvhv_with_aux,xhv_aux.xhv_name_u)
		stash_name_count AT(struct xpvhv_with_aux,xhv_aux.xhv_name_count)
	END
}

if [[ ${program##*/} == php* ]]; then
	language=php headers='php.h Zend/zend_generators.h'
	flags=$("${program%/*}/php-config" --includes)
else
	language=perl headers='EXTERN.h perl.h'
	flags=$("$program" -MExtUtils::Embed -e ccopts | grep -oE -- '(^| )-[DI][^ ]+' | xargs)
fi
{
	echo '#define AT offsetof'
	echo '#define PERL_CORE'
	for header in $headers; do echo "#include <$header>"; done
	echo '#undef printf'
	printf '%s\n' 'int main(void) { printf("\t{");'
	"${language}_fields" | while read -r name value; do
		echo "printf(\".$name = %ld, \", (long)($value));"
	done
	echo 'puts("},"); }'
} >"$folder/probe.c"
# shellcheck disable=SC2086
"${CC:-cc}" -w -O1 -ffunction-sections -Wl,--gc-sections -D_GNU_SOURCE $flags -o "$folder/probe" "$folder/probe.c"
"$folder/probe"
